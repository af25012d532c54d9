import { workflow } from 'stepward'
import { AgentCoreEngine } from 'stepward/agent'
import { createTestEngine } from 'stepward/testing'
import { workflowOf } from './support.ts'

export const graphOf = (nodes, options = {}) => new AgentCoreEngine({ workflow: workflowOf(...nodes), ...options })

/** Starts a run in the test kit, whose one step, `reply`, has this body and three attempts. */
export async function startInKit(body, prepare = (_engine, _flow) => {}) {
  const flow = workflow({ id: 'desk' })
    .agent('reply', body, { retry: { maxAttempts: 3, initialMs: 0 } })
    .output('${steps.reply.output}')
  const engine = await createTestEngine({ workflows: [flow], worker: { onStepFailure() {} } })
  prepare(engine, flow)
  const { run_id } = await engine.client.runs.start(flow, {})
  return { engine, run_id }
}

export async function finishInKit(body, prepare = undefined) {
  const { engine, run_id } = await startInKit(body, prepare)
  return { ...(await engine.client.runs.wait(run_id)), chunks: await engine.chunks(run_id) }
}

/** The body's first lease is lost when it ends, however it ends. */
export const crashOnce = (engine, flow) => engine.loseLease(flow, 'reply')
