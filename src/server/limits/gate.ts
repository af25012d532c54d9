import type { HeldAbove } from '../../engine/index.ts'
import { handleAlarm, logUnlessRefusal, retryAt, wakeBy } from '../platform/alarms.ts'
import { mapInParallel } from '../platform/parallel.ts'
import type { Host, Platform, PlatformObject } from '../platform/ports.ts'
import { destroyIfEmpty } from '../platform/rows.ts'
import { runOf } from '../runs/client.ts'
import { firstExpiry, Spending } from './budget.ts'
import {
  type BudgetCharge,
  type BudgetTerms,
  type BudgetUse,
  type GateCalls,
  type PermitRequest,
  type Permits,
  type RunStatuses,
  type SlotAnswer,
  type SlotGrant,
  type SlotPlace,
  type SlotRequest,
  type StepSlotNews,
  slotIdOf,
} from './client.ts'
import { breakDeadlock } from './deadlock.ts'
import { expirePending, type PendingRequest, pendingRun } from './debounce.ts'
import { admitAll } from './grants.ts'
import { RateLimit } from './rate.ts'
import { BACKSTOP_MS, Slots } from './slots.ts'

/** How long a rate's storage outlives its window, so that a key in steady use is not deleted and made again. */
const IDLE_RATE_MS = 60_000
/** After a search for a deadlock that some object did not answer, or did not confirm. */
const SEARCH_AGAIN_MS = 60_000

export class Gate implements GateCalls, PlatformObject {
  readonly #host: Host
  readonly #platform: Platform
  readonly #slots: Slots
  readonly #rate: RateLimit
  readonly #spending: Spending

  constructor(host: Host, platform: Platform) {
    this.#host = host
    this.#platform = platform
    this.#slots = new Slots(host, platform)
    this.#rate = new RateLimit(host.keyed)
    this.#spending = new Spending(host.keyed)
  }

  acquire(request: SlotRequest): SlotAnswer {
    this.#changeSlots({}, [request])
    const granted = this.#slots.holds(request.runId)
    if (granted) return { granted, unchecked: [] }
    const mayDeadlock = request.above?.some((holder) => this.#slots.descendants.waitersUnder(holder, 2).length === 1)
    return { granted, unchecked: this.#slots.unchecked(), mayDeadlock }
  }

  async settle({ caller, ...statuses }: Parameters<GateCalls['settle']>[0]): Promise<SlotGrant[]> {
    this.#changeSlots(statuses)
    const untold = this.#slots.toTell(caller)
    await destroyIfEmpty(this.#host)
    return untold
  }

  async stepSlots({ asked, returned, ...run }: StepSlotNews): ReturnType<GateCalls['stepSlots']> {
    const { runId } = run
    const slots = this.#slots
    const idOf = (request: number): string => slotIdOf({ runId, request })
    this.#changeSlots(
      { ended: returned.map(idOf) },
      asked.map((request) => ({ ...run, ...request })),
    )
    const held = asked.map(({ request }) => request).filter((request) => slots.holds(idOf(request)))
    const toTell = [...slots.toTell(runId), ...(slots.hasWaiters ? slots.unchecked() : [])]
    await destroyIfEmpty(this.#host)
    return { held, toTell }
  }

  placeOf({ id }: { id: string }): SlotPlace | null {
    // Nothing else calls a Gate whose runs are deadlocked, so this is the chance to replace an alarm that was lost.
    wakeBy(this.#host, this.#host.alarm() ?? Infinity, this.#platform.now())
    return this.#slots.placeOf(id) ?? null
  }

  blockedHolders(): ReturnType<GateCalls['blockedHolders']> {
    return { max: this.#slots.counts().max, blocked: this.#slots.descendants.blocked(this.#host.name) }
  }

  holdersAmong(runIds: string[]): string[] {
    return runIds.filter((runId) => this.#slots.holds(runId))
  }

  waitersUnder(holder: HeldAbove): string[] {
    return this.#slots.descendants.waitersUnder(holder)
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
      const searchAt = await this.#lookForDeadlock()
      const spendingEnd = this.#spending.expire(this.#platform.now())
      const pendingEnd = expirePending(this.#host.keyed, this.#platform.now())
      const windowEnd = this.#rate.expire(this.#platform.now())
      await destroyIfEmpty(this.#host)
      return Math.min(
        confirmAt,
        searchAt,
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
        return { running: [], ended: [], declined: [] }
      }),
    )
    const running = answers.flatMap((answer) => answer.running)
    const ended = answers.flatMap((answer) => answer.ended)
    const declined = answers.flatMap((answer) => answer.declined)
    if (answers.length > 0) this.#host.transact(() => this.#slots.change({ running, ended, declined }))
    const now = this.#platform.now()
    const dueAt = ({ token, at = 0 }: SlotGrant): number =>
      unanswered.has(token) ? retryAt(at, now) : now + BACKSTOP_MS
    return Math.min(...this.#slots.unconfirmed().map(dueAt))
  }

  /** Returns when to look again, if no change comes first. */
  async #lookForDeadlock(): Promise<number> {
    const platform = this.#platform
    if (this.#slots.descendants.isEmpty) return Infinity
    const { max, held, holders } = this.#slots.counts()
    const [first] = held === max ? holders : []
    try {
      // Most holders have no children, and then one call rules a deadlock out.
      if (first && !(await runOf(platform, first.runId).slotState()).hasChildren) return Infinity
      if ((await breakDeadlock(platform, this.#host.name, this)) === 'done') return Infinity
    } catch (error) {
      logUnlessRefusal(platform, error)
    }
    return platform.now() + SEARCH_AGAIN_MS
  }

  #changeSlots(statuses: Partial<RunStatuses>, requests?: SlotRequest[]): void {
    const slots = this.#slots
    this.#host.transact(() => {
      slots.change(statuses, requests)
      const now = this.#platform.now()
      if (slots.unconfirmed().length > 0 || !slots.descendants.isEmpty) wakeBy(this.#host, now + BACKSTOP_MS, now)
    })
  }
}
