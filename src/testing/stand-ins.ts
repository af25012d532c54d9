import { AsyncLocalStorage } from 'node:async_hooks'
import { Plan } from '../definition/plan.ts'
import type { Workflow } from '../sdk/builder/workflow.ts'
import type { StepBody, StepContext } from '../sdk/context.ts'
import type { FailedAttempt } from '../sdk/execute/failure.ts'
import { workOf } from '../sdk/poll/bodies.ts'
import type { ReportRequest } from '../wire/steps.ts'
import type { ClockDriver } from './clock-driver.ts'

/** The failure with which a body marks its result as lost. The engine never sees it. */
const LOST = 'stepward/testing: this lease is lost'

interface StandIn {
  body?: StepBody
  leasesToLose: number
}

export function isLostResult({ error }: FailedAttempt): boolean {
  return error.message === LOST
}

/** Sends a lost result as a last heartbeat. The worker then forgets the lease, and the engine sees it expire. */
export function withoutLostResults(requestBody: string): string {
  if (!requestBody.includes(LOST)) return requestBody
  const report: ReportRequest = JSON.parse(requestBody)
  const items = report.items.map((item) =>
    item.type === 'fail' && item.error.message === LOST ? { ...item, type: 'heartbeat', error: undefined } : item,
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
        const keyed = served.byKey.get(ctx.stepKey)
        const losing = [keyed, general].find((standIn) => standIn?.leasesToLose)
        if (losing) losing.leasesToLose--
        this.#watchStepsFromCode(ctx)
        return this.#run(keyed?.body ?? general.body ?? own, losing !== undefined, ctx, input)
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
  #watchStepsFromCode(ctx: StepContext): void {
    const { step, sleep, waitFor, subworkflow } = ctx
    const idling =
      <Args extends unknown[]>(make: (...args: Args) => Promise<unknown>) =>
      (...args: Args) =>
        this.#driver.idleUntil(ctx, make(...args))
    const watchedStep = (...[name, work, options]: Parameters<StepContext['step']>): Promise<unknown> =>
      step(
        name,
        typeof work === 'function' ? (own) => this.#run(() => work(own), false, own as StepContext, null) : work,
        options,
      )
    Object.assign(ctx, {
      step: idling(watchedStep),
      sleep: idling(sleep),
      waitFor: idling(waitFor),
      subworkflow: idling(subworkflow),
    })
  }

  async #run(body: StepBody, loses: boolean, ...[ctx, input]: Parameters<StepBody>): Promise<unknown> {
    // A body that ignores its abort must not hold the clock for ever.
    const release = (): void => this.#driver.setRunning(ctx, false)
    ctx.signal.addEventListener('abort', release)
    this.#driver.setRunning(ctx, true)
    const result = running.run(ctx, async () => body(ctx, input)).finally(release)
    if (!loses) return result
    await result.catch(() => undefined)
    throw new Error(LOST)
  }
}

function standInFor({ plan, byId, byKey }: Served, step: string): StandIn | undefined {
  const keyed = plan.findStep(step)
  if (!keyed) return byId.get(step)
  const general = byId.get(keyed.node.id)
  // Outside every item and round, a key and an id name the same one step.
  if (!general || keyed.indices.length === 0) return general
  if (!byKey.has(step)) byKey.set(step, { leasesToLose: 0 })
  return byKey.get(step)
}
