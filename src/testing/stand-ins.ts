import { AsyncLocalStorage } from 'node:async_hooks'
import { once } from 'node:events'
import type { Json } from '../common/json-types.ts'
import { Plan } from '../definition/plan.ts'
import type { Workflow } from '../sdk/builder/workflow.ts'
import type { AttemptContext, StepBody, StepContext } from '../sdk/context.ts'
import { StepFailure } from '../sdk/errors.ts'
import { isStepName } from '../sdk/execute/code/rules.ts'
import type { FailedAttempt } from '../sdk/execute/failure.ts'
import type { JobSetting } from '../sdk/execute/host.ts'
import { failBody } from '../sdk/execute/library-hooks.ts'
import { workOf } from '../sdk/poll/bodies.ts'
import type { ReportRequest } from '../wire/steps.ts'
import type { ClockDriver } from './clock-driver.ts'

/** The failure with which a body marks its result as lost. The engine never sees it. */
const LOST = 'stepward/testing: this lease is lost'

interface StandIn {
  body?: StepBody
  leasesToLose: number
  /** By name, for the steps that its body makes. */
  fromCode?: Map<string, StandIn>
}

export function isLostResult({ error }: FailedAttempt): boolean {
  return error.message === LOST
}

/** Sends a lost result as a last heartbeat. The worker then forgets the lease, and the engine sees it expire. */
export function withoutLostResults(requestBody: string): string {
  if (!requestBody.includes(LOST)) return requestBody
  const report: ReportRequest = JSON.parse(requestBody)
  const items = report.items.map((item) =>
    item.type === 'fail' && item.error.message === LOST
      ? { ...item, type: 'heartbeat', error: undefined, ran_ms: undefined }
      : item,
  )
  return JSON.stringify({ ...report, items })
}

function missingBody(stepId: string): StepBody {
  return () => {
    throw new Error(`"${stepId}" is a remote step, so give it a body with engine.replace(workflow, '${stepId}', body)`)
  }
}

/** One for all engines, since Node keeps each for good and pays for it at every promise. */
const running = new AsyncLocalStorage<StepContext>()

/** The body that the calling code is part of, if any. */
export const callingBody = (): StepContext | undefined => running.getStore()

/** One version of a workflow. */
interface Served {
  id: string
  plan: Plan
  byId: Map<string, StandIn>
  /** For single items and rounds. These come before the one for the step's id. */
  byKey: Map<string, StandIn>
}

/** The bodies that the test engine's worker runs in place of the workflows' own. */
export class StandIns {
  readonly #driver: ClockDriver
  readonly #served: Served[] = []
  /** For each running body, those for its step from code of a given name. */
  readonly #standInsUnder = new WeakMap<StepContext, (name: string) => StandIn[]>()

  constructor(driver: ClockDriver) {
    this.#driver = driver
  }

  /** A copy of the workflow, without its children, whose bodies can be replaced. */
  wrap(workflow: Workflow): Workflow {
    const { id, revision } = workflow
    const served: Served = { id, plan: new Plan(workflow.document().body), byId: new Map(), byKey: new Map() }
    const bodies = new Map<string, StepBody>()
    for (const { id: stepId } of workOf(workflow)) {
      const own = workflow.bodies.get(stepId) ?? missingBody(stepId)
      const general: StandIn = { leasesToLose: 0 }
      served.byId.set(stepId, general)
      bodies.set(stepId, (ctx, input) => {
        const standIns = (): StandIn[] => [served.byKey.get(ctx.stepKey) ?? [], general].flat()
        this.#standInsUnder.set(ctx, (name) => standIns().flatMap(({ fromCode }) => fromCode?.get(name) ?? []))
        return this.#run(standIns(), own, ctx, input)
      })
    }
    this.#served.push(served)
    return { id, revision, bodies, children: new Set(), document: () => workflow.document() }
  }

  /** One for each version of the workflow that has a step with that id or key. */
  find(workflow: Workflow, step: string): StandIn[] {
    const found = this.#served.flatMap((served) => (served.id === workflow.id && standInFor(served, step)) || [])
    if (found.length > 0) return found
    const known = new Set(this.#served.flatMap(({ id, byId }) => [...byId.keys()].map((stepId) => `${id}/${stepId}`)))
    throw new Error(`the test engine serves no step ${workflow.id}/${step}; it serves ${[...known].join(', ')}`)
  }

  /** A body that awaits a step from code is not at work itself. That step's function is, while it runs. */
  readonly interceptStep: JobSetting['interceptStep'] = (ctx, asked, make) => {
    const { name, node, work } = asked
    const standIns = (): StandIn[] => this.#standInsUnder.get(ctx)?.(name) ?? []
    if (!work && standIns().length > 0) {
      const message = `${ctx.stepKey}/${name} is a ${node.kind}, which has no function to replace and no lease to lose`
      this.#driver.setRunning(ctx, false)
      return failBody(ctx, new StepFailure(message))
    }
    const watched = (step: AttemptContext): Promise<unknown> =>
      this.#run(standIns(), () => work?.(step), step as StepContext, null, ctx)
    const result = make({ ...asked, work: work && watched })
    return whenAwaited(result, () => this.#driver.idleUntil(ctx, result))
  }

  /** The first of `standIns` that has a say counts. `maker` is the body of a step from code. */
  async #run(standIns: StandIn[], own: StepBody, ctx: StepContext, input: Json, maker?: StepContext): Promise<unknown> {
    const body = standIns.find((standIn) => standIn.body)?.body ?? own
    const losing = standIns.find((standIn) => standIn.leasesToLose > 0)
    if (losing) losing.leasesToLose--
    // A body that ignores its abort must not hold the clock for ever.
    const release = (): void => this.#driver.setRunning(ctx, false)
    ctx.signal.addEventListener('abort', release)
    this.#driver.setRunning(ctx, true)
    const result = running.run(ctx, async () => body(ctx, input)).finally(release)
    if (!losing) return result
    await result.catch(() => undefined)
    if (maker && !ctx.signal.aborted) {
      // A worker that is lost takes the step's body with it, which then aborts the step.
      void failBody(maker, new Error(LOST))
      this.#driver.setRunning(maker, false)
      await once(ctx.signal, 'abort')
    }
    throw new Error(LOST)
  }
}

/** Passes on that a promise is awaited, which the executor too must learn no sooner than the body does it. */
function whenAwaited<Value>(promise: Promise<Value>, onAwait: () => void): Promise<Value> {
  let isAwaited = false
  const then: Promise<Value>['then'] = (...handlers) => {
    if (!isAwaited) onAwait()
    isAwaited = true
    return promise.then(...handlers)
  }
  // `catch` and `finally` go through `then`.
  return Object.assign(Object.create(Promise.prototype), { then })
}

function standInFor(served: Served, step: string): StandIn | undefined {
  const { plan, byId, byKey } = served
  const keyed = plan.findStep(step)
  if (!keyed) return byId.get(step) ?? standInFromCode(served, step)
  const general = byId.get(keyed.node.id)
  // Outside every item and round, a key and an id name the same one step.
  if (!general || keyed.indices.length === 0) return general
  if (!byKey.has(step)) byKey.set(step, { leasesToLose: 0 })
  return byKey.get(step)
}

/** No plan lists the names that a body will use, so any name under a body is taken. */
function standInFromCode(served: Served, step: string): StandIn | undefined {
  const [, bodyKey = '', name = ''] = /^(.+)\/([^/]+)$/.exec(step) ?? []
  const isBody = served.plan.findStep(bodyKey) || served.byId.has(bodyKey)
  const body = isBody && isStepName(name) ? standInFor(served, bodyKey) : undefined
  if (!body) return undefined
  body.fromCode ??= new Map()
  if (!body.fromCode.has(name)) body.fromCode.set(name, { leasesToLose: 0 })
  return body.fromCode.get(name)
}
