import type { StepSpan, Tracer } from '../sdk/context.ts'
import { type AgentCachePort, agentCacheView } from './caches/external.ts'
import type { MemoryCache } from './caches/memory.ts'
import type { Cancellation } from './cancellation.ts'
import type { NodeContext } from './context.ts'
import { hasFields, snapshot } from './copies.ts'
import type { Trail } from './diagnostics/history.ts'
import type { Recorder } from './diagnostics/recorder.ts'
import type { ProgressReport } from './diagnostics/records.ts'
import { createSubFlowLogger, type SubFlowLogger } from './diagnostics/sub-flow.ts'
import { AgentError, blameNode, kindOf, quote, WorkflowContractError } from './errors.ts'
import type { ErasedNode, ErasedRoute } from './graph/types.ts'
import type { Graph } from './graph/workflow.ts'
import { modelPort } from './models/port.ts'
import { ModelRunner, type RunnerSettings } from './models/runner.ts'
import type { Position } from './saved-run.ts'
import { toolPort } from './tools/port.ts'
import type { ToolBinding } from './tools/registry.ts'
import { Visit } from './visit.ts'

export interface RunSettings extends RunnerSettings {
  graph: Graph
  app: unknown
  tools: ToolBinding | undefined
  cache: MemoryCache
  agentCache: AgentCachePort | undefined
  cancellation: Cancellation
  recorder: Recorder
  trail: Trail
  /** The durable step that this run is the body of. */
  tracer: Tracer | undefined
}

interface Departure {
  position: Position
  result?: unknown
}

/** The loop: runs a node, merges its patch, follows the first route that matches. */
export class GraphRun {
  readonly #settings: RunSettings
  #runner: ModelRunner | undefined

  constructor(settings: RunSettings) {
    this.#settings = settings
  }

  async walk(start: Position): Promise<unknown> {
    const { cancellation, progress, recorder, tracer, textStream } = this.#settings
    let position = start
    try {
      cancellation.check()
      textStream?.rewrite(progress?.streamed ?? [])
      // The result is made again from the saved state, so it need not be JSON itself.
      if (position.finished) return chooseRoute(this.#nodeAt(position), position.state).complete?.(position.state)
      for (;;) {
        const from = position
        const node = this.#nodeAt(from)
        const departure = await (tracer
          ? recorder.trace(tracer, node.id, (span) => this.#visit(node, from, span), {
              kind: 'node',
              attributes: { visit: from.visit, round: from.round },
            })
          : this.#visit(node, from))
        if (progress) await progress.savePosition(departure.position, textStream?.endNode())
        if (departure.position.finished) return departure.result
        position = departure.position
      }
    } catch (error) {
      throw blameNode(error, position.nodeId)
    }
  }

  #nodeAt({ nodeId }: Position): ErasedNode {
    const { graph } = this.#settings
    const node = graph.node(nodeId)
    if (node) return node
    const message = `The step's checkpoint stands here, but workflow ${quote(graph.id)} no longer has this node. Keep it until such runs have ended.`
    throw new AgentError('CHECKPOINT_MISMATCH', message)
  }

  async #visit(node: ErasedNode, from: Position, span?: StepSpan): Promise<Departure> {
    const { cancellation, recorder, trail } = this.#settings
    cancellation.check()
    const visit = new Visit({ nodeId: node.id, visit: from.visit, round: from.round }, recorder, cancellation, span)
    const { execution } = visit
    const context = this.#contextOf(visit)
    trail.push(execution)
    visit.emit({ type: 'node.enter' })
    try {
      const update = checkPatch(await cancellation.race(() => node.run(from.state, context)))
      const state = { ...from.state, ...update }
      const route = chooseRoute(node, state)
      const { id: routeId, conditionId, targetNodeId } = route
      const position: Position =
        targetNodeId === undefined ? { ...from, state, finished: true } : this.#advance(from, targetNodeId, state)
      const result = route.complete && (await cancellation.race(() => route.complete?.(state)))
      const content = recorder.allowsContent
        ? { update: snapshot(update), ...this.#runHook(node, update, context) }
        : undefined

      execution.routeId = routeId
      execution.targetNodeId = targetNodeId
      execution.status = targetNodeId === undefined ? 'completed' : 'jumped'
      if (routeId !== undefined) span?.setAttributes({ route: routeId })
      if (content) span?.setOutput(update)
      visit.emit(
        targetNodeId === undefined
          ? { type: 'node.complete', routeId, conditionId, ...content, ...recorder.content({ output: result }) }
          : { type: 'node.jump', routeId, conditionId, targetNodeId, ...content },
      )
      return { position, result }
    } catch (error) {
      blameNode(error, node.id)
      execution.status = cancellation.cancelled ? 'cancelled' : 'failed'
      visit.emit({ type: 'node.error', error: recorder.summarize(error) })
      throw error
    }
  }

  #advance(from: Position, nodeId: string, state: object): Position {
    const { graph } = this.#settings
    const visit = from.visit + 1
    const round = graph.node(nodeId)?.startsRound ? from.round + 1 : from.round
    if (round <= graph.maxRounds && visit <= graph.maxNodeVisits) return { nodeId, visit, round, state }
    const [code, ceiling] =
      round > graph.maxRounds
        ? (['MAX_ROUNDS', `maxRounds of ${graph.maxRounds}`] as const)
        : (['MAX_NODE_VISITS', `maxNodeVisits of ${graph.maxNodeVisits}`] as const)
    throw new AgentError(
      code,
      `Going on to ${quote(nodeId)} would pass the workflow's ${ceiling}. Give the cycle a way out, or raise it.`,
    )
  }

  #runHook(node: ErasedNode, update: object, context: NodeContext): ProgressReport {
    try {
      const report = node.report?.(snapshot(update), context)
      if (report instanceof Promise) report.catch(() => {})
      return this.#settings.recorder.progress(report)
    } catch {
      // The node's work is done, and a broken report must not undo it.
      return {}
    }
  }

  readonly #modelRunner = (): ModelRunner => {
    this.#runner ??= new ModelRunner(this.#settings)
    return this.#runner
  }

  #contextOf(visit: Visit): NodeContext {
    const { app, runId, tools, cache, agentCache, cancellation, recorder, progress } = this.#settings
    const { nodeId, round } = visit.place
    let logger: SubFlowLogger | undefined
    const context: NodeContext = {
      app,
      runId,
      nodeId,
      round,
      signal: cancellation.signal,
      model: modelPort(visit, this.#modelRunner),
      tools: toolPort(visit, runId, tools, progress),
      cache: cache.partition(nodeId, cancellation),
      report(report) {
        if (visit.open) visit.emit({ type: 'node.progress', ...recorder.progress(report) })
      },
      createSubFlowLogger() {
        logger ??= createSubFlowLogger(visit)
        return logger
      },
    }
    return agentCache
      ? Object.assign(context, { agentCache: agentCacheView(agentCache, nodeId, cancellation) })
      : context
  }
}

function checkPatch(patch: unknown = {}): object {
  if (hasFields(patch)) return patch
  const message = `run returned ${kindOf(patch)}. Return an object of the fields to change, or nothing.`
  throw new WorkflowContractError('INVALID_PATCH', message)
}

function chooseRoute(node: ErasedNode, state: object): ErasedRoute {
  for (const route of node.routes) if (!route.when || route.when(state)) return route
  throw new WorkflowContractError('NO_ROUTE', 'No route matched. End its routes with one that has no condition.')
}
