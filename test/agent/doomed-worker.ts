// A worker process for the crash tests. Arguments: the model server's URL, and the lease length.
import { createOpenAICompatible } from '@ai-sdk/openai-compatible'
import { Client, Worker, workflow } from 'stepward'
import { AgentCoreEngine, fromAiSdk } from 'stepward/agent'
import { serviceDesk } from '../../examples/service-agent/durable.ts'
import { ask, last, workflowOf } from './support.ts'

const [baseURL, leaseMs] = process.argv.slice(2)
const provider = fromAiSdk(
  createOpenAICompatible({ name: 'anthropic', baseURL, includeUsage: true })('claude-sonnet-4'),
)

const chatty = last('chat', async (context) => {
  const answers = []
  for (const input of ['same', 'same', 'third']) answers.push(await ask(context, { input }))
  return { answers, budget: context.model.budget(), usage: context.model.usage() }
})
const agent = new AgentCoreEngine({ workflow: workflowOf(chatty), model: { provider, maxCalls: 3 } })
const oneNode = workflow({ id: 'one_node' }).agent('reply', agent.asStep()).output('${steps.reply.output}')

const worker = new Worker(new Client(), { concurrency: 1, leaseMs: Number(leaseMs) })
await worker.register(serviceDesk(provider)).register(oneNode).serve()
