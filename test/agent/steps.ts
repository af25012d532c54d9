import { Client, Worker, workflow } from 'stepward'
import { AgentCoreEngine } from 'stepward/agent'
import { afterAll, onTestFinished } from 'vitest'
import { startTestEngine } from '../support/engine.ts'
import { ask, through, workflowOf } from './support.ts'

/** An engine for the calling file, which stops with it. */
export async function startAgentSteps() {
  const engine = await startTestEngine()
  const client = new Client({ url: engine.url, key: engine.key })
  afterAll(() => engine.stop())

  let definitions = 0

  /** Starts a run whose one step has this body and three attempts. */
  async function start(body, limits = undefined) {
    const id = `graph_${definitions++}`
    const definition = workflow({ id, limits })
      .agent('reply', body, { retry: { maxAttempts: 3, initialMs: 0 } })
      .output('${steps.reply.output}')
    await client.definitions.put(definition.document())
    const worker = new Worker(client, { heartbeatMs: 50 }).register(definition)
    const serving = worker.serve()
    onTestFinished(() => worker.stop().then(() => serving))
    return (await client.runs.start({ definitionId: id, input: {} })).run_id
  }

  const finish = async (body, limits = undefined) => client.runs.wait(await start(body, limits))
  return { engine, client, start, finish }
}

export const engineOf = (nodes, options = {}) => new AgentCoreEngine({ workflow: workflowOf(...nodes), ...options })
export const asks = (id, target) => through(id, target, (context) => ask(context))
