import { handleAlarm, logUnlessRefusal, retryAt, wakeBy } from '../platform/alarms.ts'
import { mapInParallel } from '../platform/parallel.ts'
import type { Host, Platform, PlatformObject } from '../platform/ports.ts'
import { destroyIfEmpty } from '../platform/rows.ts'
import { runOf } from '../runs/client.ts'
import { firstExpiry, Spending } from './budget.ts'
import type {
  BudgetCharge,
  BudgetTerms,
  BudgetUse,
  GateCalls,
  PermitRequest,
  Permits,
  SlotAnswer,
  SlotGrant,
  SlotRequest,
} from './client.ts'
import { expirePending, type PendingRequest, pendingRun } from './debounce.ts'
import { RateLimit } from './rate.ts'
import { admitAll, BACKSTOP_MS, Slots } from './slots.ts'

/** How long a rate's storage outlives its window, so that a key in steady use is not deleted and made again. */
const IDLE_RATE_MS = 60_000

export class Gate implements GateCalls, PlatformObject {
  readonly #host: Host
  readonly #platform: Platform
  readonly #slots: Slots
  readonly #rate: RateLimit
  readonly #spending: Spending

  constructor(host: Host, platform: Platform) {
    this.#host = host
    this.#platform = platform
    this.#slots = new Slots(host.keyed, platform)
    this.#rate = new RateLimit(host.keyed)
    this.#spending = new Spending(host.keyed)
  }

  acquire({ runId, max }: SlotRequest): SlotAnswer {
    const granted = this.#changeSlots(() => this.#slots.acquire(runId, max))
    return { granted, unchecked: granted ? [] : this.#slots.unchecked() }
  }

  async settle({ caller, ...statuses }: Parameters<GateCalls['settle']>[0]): Promise<SlotGrant[]> {
    this.#changeSlots(() => this.#slots.update(statuses))
    const untold = this.#slots.toTell(caller)
    await destroyIfEmpty(this.#host)
    return untold
  }

  permit(request: PermitRequest): Permits {
    const now = this.#platform.now()
    return this.#host.transact(() => {
      const permits = this.#rate.permit(request, now)
      wakeBy(this.#host, Math.min(now + request.perMs + IDLE_RATE_MS, this.#rate.nextCallAt(now)), now)
      return permits
    })
  }

  leaveLine({ runId }: { runId: string }): void {
    this.#host.transact(() => {
      this.#rate.leave(runId)
      this.#planCalls()
    })
  }

  pendingRun(request: PendingRequest): string {
    return this.#host.transact(() => {
      const { runId, keepUntil } = pendingRun(this.#host.keyed, this.#platform, request)
      wakeBy(this.#host, keepUntil, this.#platform.now())
      return runId
    })
  }

  charge(charge: BudgetCharge): BudgetUse {
    const now = this.#platform.now()
    return this.#host.transact(() => {
      if (charge.totalUsd > charge.countedUsd) wakeBy(this.#host, firstExpiry(now), now)
      return this.#spending.charge(charge, now)
    })
  }

  budgetUse(terms: Partial<BudgetTerms>): BudgetUse {
    return this.#spending.use(terms, this.#platform.now())
  }

  alarm(): Promise<void> {
    return handleAlarm(this.#host, this.#platform, async () => {
      this.#callWaitingRuns()
      const confirmAt = await this.#confirmGrants()
      const spendingEnd = this.#spending.expire(this.#platform.now())
      const pendingEnd = expirePending(this.#host.keyed, this.#platform.now())
      const windowEnd = this.#rate.expire(this.#platform.now())
      await destroyIfEmpty(this.#host)
      return Math.min(
        confirmAt,
        spendingEnd,
        pendingEnd,
        windowEnd + IDLE_RATE_MS,
        this.#rate.nextCallAt(this.#platform.now()),
      )
    })
  }

  /** Only as an alarm begins, so that the calls are charged to no run's request. A run that misses one has its own timer. */
  #callWaitingRuns(): void {
    const platform = this.#platform
    const call = async (runId: string): Promise<void> => {
      const isComing = await runOf(platform, runId)
        .rateTurn({ gate: this.#host.name })
        .catch((error: unknown) => logUnlessRefusal(platform, error))
      if (isComing) return
      this.#rate.forgetCall(runId)
      this.#planCalls()
    }
    for (const runId of this.#host.transact(() => this.#rate.callNext(platform.now()))) platform.background(call(runId))
  }

  #planCalls(): void {
    const now = this.#platform.now()
    wakeBy(this.#host, this.#rate.nextCallAt(now), now)
  }

  /** Asks each run apart, so that one which cannot answer holds up no other. Returns when to ask again. */
  async #confirmGrants(): Promise<number> {
    const unanswered = new Set<string>()
    const answers = await mapInParallel(this.#slots.unconfirmed(), (grant) =>
      admitAll(this.#platform, [grant]).catch((error: unknown) => {
        logUnlessRefusal(this.#platform, error)
        unanswered.add(grant.token)
        return { running: [], ended: [] }
      }),
    )
    const running = answers.flatMap((answer) => answer.running)
    const ended = answers.flatMap((answer) => answer.ended)
    this.#host.transact(() => this.#slots.update({ running, ended }))
    const now = this.#platform.now()
    const dueAt = ({ token, at = 0 }: SlotGrant): number =>
      unanswered.has(token) ? retryAt(at, now) : now + BACKSTOP_MS
    return Math.min(...this.#slots.unconfirmed().map(dueAt))
  }

  #changeSlots<Result>(work: () => Result): Result {
    return this.#host.transact(() => {
      const result = work()
      const now = this.#platform.now()
      if (this.#slots.unconfirmed().length > 0) wakeBy(this.#host, now + BACKSTOP_MS, now)
      return result
    })
  }
}
