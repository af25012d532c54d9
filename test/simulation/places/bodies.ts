import type { Json } from '../../../src/common/json-types.ts'
import { type StepContext, StepFailure } from '../../../src/sdk/index.ts'
import type { ObjectHandle } from '../../../src/testing/memory/seams.ts'
import type { Execution } from '../ledger.ts'
import { drawFailureRate, drawResult, spend } from '../results.ts'
import type { Stage } from '../stage.ts'
import { ensure } from '../violation.ts'
import { type Site, siteOf } from './site.ts'

const OUTSIDE_URL = 'https://outside.test/'

/** Ten losses, and a few in which the crash took the lease with it. */
const MAX_CRASHES = 14

const never = (): Promise<never> => new Promise(() => {})

/** What the SDK's executor runs for every step: it computes, waits or calls out, and writes that in the ledger. */
export class Bodies {
  readonly #stage: Stage
  readonly #deploy: () => void
  readonly #failureRate: number
  /** The share of bodies that only compute. Near 1 it makes long chains that share a commit. */
  readonly #computingShare: number
  readonly #begunIn = new Map<ObjectHandle, Execution[]>()
  /** The calls that bodies have made, by the number in their address. */
  readonly #calls: { execution: Execution; site: Site; delayMs: number }[] = []
  readonly #working = new Map<Execution, Site>()
  #crashes = 0

  constructor(stage: Stage, deploy: () => void) {
    this.#stage = stage
    this.#deploy = deploy
    this.#failureRate = drawFailureRate(stage.dice)
    this.#computingShare = stage.dice.pick([0.1, 0.5, 0.9])
  }

  readonly run = async (ctx: StepContext, input: Json): Promise<Json | undefined> => {
    const { dice, injector, ledger } = this.#stage
    const site = siteOf(ctx)
    // In memory, promises that were queued before a reset still run.
    if (!site.isAlive()) return never()
    const execution = this.#begin(ctx, input, site)
    if (this.#isCrasher(execution)) return this.#crash(ctx, execution, site, dice.chance(0.6))
    this.#disturb(site)
    if (site.limitMs !== undefined && injector.strikes('body_hangs')) {
      execution.hangsForMs = site.limitMs
      return never()
    }
    if (ledger.crasher || !dice.chance(this.#computingShare)) {
      this.#working.set(execution, site)
      await this.#work(ctx, execution, site).finally(() => this.#working.delete(execution))
    }
    ctx.addUsage({ costUsd: spend(dice, execution) })
    const result = drawResult(dice, this.#failureRate, ctx.correlation.user_id)
    execution.result = result
    if (result.type === 'fail') {
      throw new StepFailure(result.error.message, {
        class: result.error.class,
        retryAfterMs: result.error.retry_after_ms,
      })
    }
    if (result.state) ctx.setState(result.state)
    return result.output
  }

  /** A body's call has arrived outside. */
  async answer(url: string): Promise<Response> {
    const { injector, world } = this.#stage
    const call = this.#calls[Number(url.slice(OUTSIDE_URL.length))]
    ensure(call, 'only a body calls outside', url)
    call.execution.effectSeen = true
    if (injector.strikes('reset_at_effect')) call.site.reset()
    await world.clock.sleep(call.delayMs)
    return new Response()
  }

  /** The object has lost commits, and with them perhaps the leases of the bodies that it has just begun. */
  afterLostCommits(object: ObjectHandle): void {
    const { clock, distance } = this.#stage.world
    for (const execution of this.#begunIn.get(object)?.splice(0) ?? []) {
      if (Number(execution.beganMs) > clock.now() - Math.max(distance.commitMs, 1)) execution.mayBeForgotten = true
    }
  }

  #begin(ctx: StepContext, input: Json, { object, pools, place }: Site): Execution {
    const { ledger, world } = this.#stage
    const { runId: run_id, stepKey: step_key, attempt, idempotencyKey: idempotency_key } = ctx
    const lease = { run_id, step_key, attempt, idempotency_key, input }
    const ranIn = object?.kind ?? place
    const execution = { lease, pools, ranIn, beganMs: world.clock.now(), costUsd: 0, accepted: false }
    ledger.executions.push(execution)
    if (object?.kind === 'Run') this.#begunIn.set(object, [...(this.#begunIn.get(object) ?? []), execution])
    return execution
  }

  /** Up to two calls, which is what the free plan has room for. */
  async #work(ctx: StepContext, execution: Execution, site: Site): Promise<void> {
    const { dice, ledger } = this.#stage
    // Its neighbours are slower than a body that crashes, so that it takes them along.
    const leastMs = ledger.crasher && !this.#isCrasher(execution) ? 1_000 : 0
    for (let left = dice.between(1, 2); left > 0; left--) {
      const delayMs = leastMs + dice.duration(dice.chance(0.1) ? 12_000 : 300) - 1
      if (dice.chance(0.2)) await new Promise<void>((resolve) => site.setTimer(delayMs, resolve))
      else await site.fetch(OUTSIDE_URL + (this.#calls.push({ execution, site, delayMs }) - 1), { signal: ctx.signal })
      if (dice.chance(0.2)) ctx.addUsage({ costUsd: spend(dice, execution) })
      if (dice.chance(0.1)) await ctx.saveCheckpoint({ left })
    }
  }

  #disturb(site: Site): void {
    const { dice, injector, world } = this.#stage
    const soon = (strike: () => void) => world.clock.after(dice.duration(400) - 1, strike)
    if (injector.strikes('reset_in_body')) soon(site.reset)
    if (injector.strikes('deploy_in_body')) soon(this.#deploy)
  }

  /** At most one step of a seed is, and it stays so after the other faults have stopped. */
  #isCrasher({ lease }: Execution): boolean {
    const { ledger, injector } = this.#stage
    if (!ledger.crasher && injector.strikes('body_crashes')) ledger.crasher = lease
    return ledger.crasher?.run_id === lease.run_id && ledger.crasher.step_key === lease.step_key
  }

  async #crash(ctx: StepContext, execution: Execution, site: Site, atOnce: boolean): Promise<never> {
    if (!atOnce) await this.#work(ctx, execution, site)
    this.#stage.require(
      ++this.#crashes <= MAX_CRASHES * (ctx.attempt + 1),
      'a body that always crashes is given up',
      execution,
    )
    const neighbours = [...this.#working].filter(([, other]) => other.isAlive())
    if (site.isAlive()) site.crash()
    for (const [neighbour, other] of neighbours) if (!other.isAlive()) neighbour.diedBesideCrasher = true
    return never()
  }
}
