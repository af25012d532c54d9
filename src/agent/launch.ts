import { innermostContext } from '../sdk/execute/library-hooks.ts'
import { Cancellation } from './cancellation.ts'
import type { BranchIdentity } from './checkpoints.ts'
import type { History } from './diagnostics/history.ts'
import { Recorder } from './diagnostics/recorder.ts'
import type { ExecutionOptions } from './diagnostics/records.ts'
import { StepProgress } from './durable.ts'
import { AgentError } from './errors.ts'
import { GraphRun, type RunSettings } from './graph-run.ts'
import { TextStream } from './models/text-stream.ts'
import type { ModelRuntime } from './models/types.ts'
import type { RunOptions } from './options.ts'

/** An engine's bindings at the moment a run begins. */
export interface Bindings extends Pick<RunSettings, 'graph' | 'app' | 'tools' | 'cache' | 'agentCache' | 'models'> {
  maxModelCalls: number | undefined
  execution: ExecutionOptions
  branch: BranchIdentity
  history: History
}

// Kept for the process and not the engine, since a fork may be handed its parent's runtime.
const runtimesInUse = new WeakSet<ModelRuntime>()

/** Sets up what one run needs, walks the graph, and lets go of it all again. */
export async function launch(bindings: Bindings, state: object, options: RunOptions): Promise<unknown> {
  const { graph, models, execution, branch, history } = bindings
  const { runtime } = models
  const { modelId, resumeKey, timeoutMs } = options
  const step = options.step && innermostContext(options.step)
  const textStream = TextStream.open(step, options.stream)
  if (modelId !== undefined) models.select(modelId)
  if (runtime && runtimesInUse.has(runtime)) {
    const message =
      'The bound model runtime is serving another run. Wait for that run, or give each request its own runtime.'
    throw new AgentError('OVERLAPPING_RUN', message)
  }

  const runId = crypto.randomUUID()
  const { agentId, branchId } = branch
  const identity = { workflowInvocationId: runId, workflowId: graph.id, agentId, branchId }
  const recorder = new Recorder(
    runtime?.scope ? { ...identity, scope: runtime.scope } : identity,
    [execution.observe, runtime?.observe?.bind(runtime)].filter((observer) => observer !== undefined),
    execution.mode === 'content',
  )
  const cancellation = new Cancellation('The run', [options.signal, step?.signal, runtime?.signal])
  const trail = history.begin(runId, graph.id)
  let progress: StepProgress | undefined
  if (runtime) runtimesInUse.add(runtime)
  try {
    if (timeoutMs !== undefined) cancellation.expireAfter(timeoutMs)
    const start = { nodeId: graph.entry.id, visit: 1, round: graph.firstRound, state }
    progress = step && new StepProgress(step, cancellation, { workflowId: graph.id, resumeKey }, start)
    const maxModelCalls = (runtime ? undefined : bindings.maxModelCalls) ?? Number.POSITIVE_INFINITY
    const run = new GraphRun({
      ...bindings,
      runId,
      modelId,
      maxModelCalls,
      cancellation,
      recorder,
      trail,
      progress,
      textStream,
      tracer: step,
    })
    const result = await run.walk(progress?.position ?? start)
    trail.status = 'completed'
    return result
  } catch (error) {
    trail.status = cancellation.cancelled ? 'cancelled' : 'failed'
    // Stops the calls that the failed node left running.
    cancellation.cancel(new AgentError('CANCELLED', 'The run has failed.', { cause: error }))
    throw error
  } finally {
    cancellation.release()
    progress?.close()
    if (runtime) runtimesInUse.delete(runtime)
  }
}
