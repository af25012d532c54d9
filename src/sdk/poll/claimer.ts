import type { ClaimRequest, Lease, ReportRequest } from '../../wire/steps.ts'
import { type Connection, LONG_POLL_MS } from '../client/connection.ts'
import { isTransient } from '../errors.ts'
import { sleep, steadyNow } from '../runtime.ts'
import type { Slots } from './slots.ts'

export const MAX_CLAIM = 100
/** A full worker asks this often whether a waiting step should go before the next steps of its own runs. */
const TURN_MS = 150
/** After this many results any step of equal priority should, so that a big run cannot starve a small one. */
const TURN_RESULTS = 4
/** An empty answer that comes later than this is the engine checking that the worker is alive, or the poll's end. */
const EARLY_MS = 400
/** A withdrawal can overtake the claim that it is meant for, so it is repeated. */
const WITHDRAWALS = 8
const WITHDRAWAL_GAP_MS = 250

/** What every claim is sent with. */
export const CLAIMING = {
  silenceMs: 10_000,
  persistent: true,
  isAnswer: ({ leases }: { leases?: unknown }): boolean => Array.isArray(leases),
}

export interface ClaimerHost {
  readonly stopping: boolean
  admit(leases: Lease[]): void
  notify(error: Error): void
  fail(error: Error): void
}

/** Keeps one long poll open while the worker has room. */
export class Claimer {
  readonly #connection: Connection
  readonly #terms: ClaimRequest
  readonly #slots: Slots
  readonly #host: ClaimerHost
  readonly #abandon = new AbortController()
  #open: Promise<void> | undefined
  /** When a claim was last answered, or a report last offered to give way. */
  #lookedAt = 0
  #mayHaveGivenWay = false
  #resultsSinceAnswer = 0
  #earlyEmptyAnswers = 0

  constructor(connection: Connection, terms: ClaimRequest, slots: Slots, host: ClaimerHost) {
    this.#connection = connection
    this.#terms = terms
    this.#slots = slots
    this.#host = host
  }

  claimIfFree(): void {
    if (this.#open || this.#host.stopping || this.#slots.free <= 0) return
    this.#slots.reservedForClaim = this.#mayHaveGivenWay
    this.#open = this.#claim().then((leases) => {
      this.#open = undefined
      this.#slots.reservedForClaim = false
      this.#mayHaveGivenWay = false
      this.#lookedAt = steadyNow(this.#connection.runtime)
      this.#resultsSinceAnswer = 0
      this.#host.admit(leases)
    })
  }

  countResult(): void {
    if (!this.#open) this.#resultsSinceAnswer++
  }

  /** For a report that asks for next steps. With a claim open there is room for whatever waits. */
  givesWay(): ReportRequest['gives_way'] {
    const now = steadyNow(this.#connection.runtime)
    if (this.#open || now - this.#lookedAt < TURN_MS) return undefined
    this.#lookedAt = now
    this.#mayHaveGivenWay = true
    return { definitions: this.#terms.definitions, to_equals: this.#resultsSinceAnswer >= TURN_RESULTS }
  }

  /** Has the engine answer the open claim. Merely hanging up would strand any lease that is on its way. */
  async close(): Promise<void> {
    const open = this.#open
    if (!open) return
    const closed = new AbortController()
    const { runtime } = this.#connection
    const { project, worker_id } = this.#terms
    const giveUp = (): void => this.#abandon.abort()
    const cancelDeadline = runtime.setTimer(giveUp, WITHDRAWALS * WITHDRAWAL_GAP_MS)
    const withdraw = async (): Promise<never> => {
      const call = { body: { project, worker_id }, once: true, signal: this.#abandon.signal }
      for (;;) {
        await this.#connection.call('withdrawClaims', call)
        await sleep(runtime, WITHDRAWAL_GAP_MS, closed.signal)
      }
    }
    const withdrawing = withdraw().catch(giveUp)
    await open
    closed.abort()
    await withdrawing
    cancelDeadline()
  }

  async #claim(): Promise<Lease[]> {
    const connection = this.#connection
    const { runtime } = connection
    const { signal } = this.#abandon
    const sentAt = steadyNow(runtime)
    const max = Math.min(this.#slots.free, MAX_CLAIM)
    try {
      const { leases } = await connection.call('claimSteps', {
        body: {
          ...this.#terms,
          request_id: runtime.uniqueId(),
          max,
          wait_ms: LONG_POLL_MS,
          recheck: true,
        },
        ...CLAIMING,
        holdMs: LONG_POLL_MS,
        signal,
        patient: () => true,
        onOutage: (error) => this.#host.notify(error),
      })
      this.#earlyEmptyAnswers =
        leases.length > 0 || steadyNow(runtime) - sentAt > EARLY_MS ? 0 : this.#earlyEmptyAnswers + 1
      if (this.#earlyEmptyAnswers < 2) return leases
    } catch (error) {
      if (signal.aborted) return []
      // A key or terms that the engine refuses now will be refused every time.
      if (isTransient(error)) this.#host.notify(error as Error)
      else this.#host.fail(error as Error)
      this.#earlyEmptyAnswers++
    }
    // Something keeps ending the poll early, and asking again at once would spin.
    if (!this.#host.stopping)
      await sleep(runtime, connection.backoffMs(this.#earlyEmptyAnswers), signal).catch(() => undefined)
    return []
  }
}
