import type { Workflow } from '../sdk/builder/blueprint.ts'
import type { StepBody } from '../sdk/context.ts'
import type { FailedAttempt } from '../sdk/execute/failure.ts'
import type { ReportRequest } from '../wire/steps.ts'
import type { Conductor } from './conductor.ts'

/** The failure with which a body marks its result as lost. The engine never sees it. */
const LOST = 'stepward/testing: this lease is lost'

interface StandIn {
  body: StepBody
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

/** The bodies that the test engine's worker runs in place of the workflows' own. */
export class StandIns {
  readonly #conductor: Conductor
  readonly #steps = new Map<string, StandIn[]>()

  constructor(conductor: Conductor) {
    this.#conductor = conductor
  }

  /** A copy of the workflow, without its children, whose bodies can be replaced. */
  wrap(workflow: Workflow): Workflow {
    const bodies = new Map<string, StepBody>()
    for (const [stepId, body] of workflow.bodies) {
      const standIn = { body, leasesToLose: 0 }
      const name = `${workflow.id}/${stepId}`
      this.#steps.set(name, [...(this.#steps.get(name) ?? []), standIn])
      bodies.set(stepId, (ctx, input) => this.#run(standIn, ctx, input))
    }
    const { id, revision } = workflow
    return { id, revision, bodies, children: new Set(), document: () => workflow.document() }
  }

  /** One for each version of the workflow that has the step. */
  find({ id }: Workflow, stepId: string): StandIn[] {
    const found = this.#steps.get(`${id}/${stepId}`)
    if (found) return found
    throw new Error(`the test engine serves no step ${id}/${stepId}; it serves ${[...this.#steps.keys()].join(', ')}`)
  }

  async #run(standIn: StandIn, ...[ctx, input]: Parameters<StepBody>): Promise<unknown> {
    const loses = standIn.leasesToLose > 0
    if (loses) standIn.leasesToLose--
    // A body that ignores its abort must not hold the clock for ever.
    const release = (): void => this.#conductor.setWorking(ctx, false)
    ctx.signal.addEventListener('abort', release)
    this.#conductor.setWorking(ctx, true)
    const result = (async () => standIn.body(ctx, input))().finally(release)
    if (!loses) return result
    await result.catch(() => undefined)
    throw new Error(LOST)
  }
}
