import {
  AgentCoreEngine,
  defineTool,
  defineTransport,
  defineWorkflow,
  type ModelProvider,
  requireWorkflowValue,
  route,
  ToolRegistry,
} from 'stepward/agent'
import { z } from 'zod'

export interface State {
  question: string
  service?: string | null
  status?: string
  reply?: string
}

const STATUS = new Map([
  ['billing', 'degraded, with invoices about 20 minutes late'],
  ['search', 'healthy'],
])

const serviceStatus = defineTool({
  id: 'service_status',
  inputSchema: z.object({ service: z.string() }),
  execute: ({ service }) => STATUS.get(service) ?? 'not a service that we run',
})
const tools = new ToolRegistry().register(serviceStatus)

const topic = defineTransport({
  id: 'topic',
  instructions: 'Name the service that the question is about, or null.',
  schema: z.object({ service: z.string().nullable() }),
})

const workflow = defineWorkflow<State, string>()({
  id: 'service_status',
  nodes: [
    {
      id: 'understand',
      run: async ({ question }, { model }) => (await model.invoke({ input: question, transport: topic })).value,
      routes: [route.toIfEqual('answer', 'service', null, { id: 'no-service' }), route('look_up')],
    },
    {
      id: 'look_up',
      async run({ service }, { tools }) {
        const { value } = await tools.invoke({ tool: serviceStatus, input: { service: String(service) } })
        return { status: `${service} is ${value}` }
      },
      routes: [route('answer')],
    },
    {
      id: 'answer',
      async run({ question, status = 'no service was named' }, { model }) {
        return { reply: (await model.invoke({ input: `Question: ${question}\nAnswer from this: ${status}` })).value }
      },
      routes: [route.deliver('reply')],
    },
  ],
})

export function createAgent(provider: ModelProvider) {
  return new AgentCoreEngine({ workflow, tools, model: { provider, transports: [topic], maxCalls: 3 } })
}

/** A branch of the agent whose replies go through one more node. */
export function forkWithSignOff(agent: ReturnType<typeof createAgent>) {
  return agent.fork({
    at: agent.checkpoint({ conversationId: 'demo', revision: 1 }),
    workflow: {
      nodes: [
        {
          id: 'sign_off',
          async run(state, { model }) {
            const input = `Add a sign-off to this: ${requireWorkflowValue(state, 'reply')}`
            return { reply: (await model.invoke({ input })).value }
          },
          routes: [route.deliver('reply')],
        },
      ],
      routes: { answer: [route('sign_off')] },
    },
    resume: () => ({ tools }),
  })
}
