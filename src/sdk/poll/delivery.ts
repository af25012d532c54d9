/** Gets one report to the engine, through outages and through proxies that lose or refuse requests. */
import type { ErrorBody } from '../../common/errors.ts'
import { LAST_CHANCE_MS } from '../../wire/leases.ts'
import { DEFAULT_LEASE_MS, type LeaseTerms, type ReportReply } from '../../wire/steps.ts'
import { ProxyError } from '../client/answers.ts'
import { type Connection, FAILURES_IN_AN_OUTAGE } from '../client/connection.ts'
import { ApiError, ConnectionError } from '../errors.ts'
import { sleep, steadyNow } from '../runtime.ts'

/** A report is sent again after this share of a lease, so that two may be swallowed before the lease lapses. */
const SILENCE_SHARE = 1 / 6
const LEAST_SILENCE_MS = 2_000
/** The wait doubles up to this, for an engine that is only slow. */
const LONGEST_SILENCE_MS = 20_000
/** A slow upload, which nothing can be heard of until it is over. */
const CHARS_PER_MS = 25
/** Leases would lapse during a longer pause, whatever a `Retry-After` asks for. */
const LONGEST_PAUSE_MS = 10_000
/** No proxy takes a heartbeat and finds this too large. */
const SMALL_CHARS = 2_000
/** Time alone proves nothing, since the process may have stood still. */
const LASTING_TIMES = 6

export interface Report {
  /** JSON text. */
  body: string
  /** The leases to keep alive while it cannot be delivered. */
  leaseIds(): string[]
  /** Whether it could be sent in smaller parts. */
  isDivisible: boolean
}

/** `refusal` is of the report as a whole. `failure` means that it was given up, and may or may not have been applied. */
export type Outcome = { reply: ReportReply } | { refusal: ErrorBody } | { failure: Error }

export class Delivery {
  /** How long a report that keeps failing is tried. */
  patienceMs = Number.POSITIVE_INFINITY
  readonly #connection: Connection
  readonly #terms: LeaseTerms
  readonly #notify: (error: Error) => void
  /** One for each try or pause that is under way. */
  readonly #underWay = new Set<AbortController>()
  #isOutOfTime = false
  /** Why a last try has failed. No other is made after that. */
  #finalFailure: Error | undefined

  constructor(connection: Connection, terms: LeaseTerms, notify: (error: Error) => void) {
    this.#connection = connection
    this.#terms = terms
    this.#notify = notify
  }

  /** From now on each report gets one short try. */
  hurry(): void {
    if (this.#isOutOfTime) return
    this.#isOutOfTime = true
    for (const controller of this.#underWay) controller.abort()
  }

  /** Whether what has been failing since then should be given up. */
  isHopeless(sinceMs: number): boolean {
    return this.#isOutOfTime || steadyNow(this.#connection.runtime) - sinceMs >= this.patienceMs
  }

  async pause(failures: number, askedMs = 0): Promise<void> {
    if (this.#isOutOfTime) return
    const connection = this.#connection
    const ms = Math.min(askedMs, LONGEST_PAUSE_MS) + connection.backoffMs(failures)
    await this.#interruptible((signal) => sleep(connection.runtime, ms, signal))
  }

  /**
   * After two failures, bare heartbeats go between the tries. They keep the leases, and if they get through, it is this
   * report that something objects to. `onBlocked` is then called.
   */
  async deliver(report: Report, onBlocked: () => void): Promise<Outcome> {
    const connection = this.#connection
    const { body } = report
    const since = steadyNow(connection.runtime)
    /** The failures in a row after which heartbeats got through. */
    let blocked: { times: number; since: number } | undefined
    for (let failures = 1, faults = 0; !this.#finalFailure; failures++) {
      const isLast = this.#isOutOfTime
      const error = await this.#post(body, failures)
      if (!(error instanceof Error)) return { reply: error }
      const own = error instanceof ApiError && !(error instanceof ProxyError) ? error : undefined
      // A fault that this very report provokes would never pass.
      const mayPass = own?.code === 'internal_error' ? !connection.exhausted(++faults) : own?.code === 'unavailable'
      if (own && !mayPass) return { refusal: own.body }
      if (isLast) this.#finalFailure = error
      if (this.#isOutOfTime) continue
      if (this.isHopeless(since)) return { failure: error }
      if (failures === FAILURES_IN_AN_OUTAGE) this.#notify(error)
      const isTooLarge = error instanceof ApiError && error.status === 413 && body.length > SMALL_CHARS
      const refusal: ErrorBody = {
        error: isTooLarge ? 'payload_too_large' : 'bad_request',
        message: `a report of ${body.length} characters does not reach the engine, though others do: ${error.message}`,
      }
      if (isTooLarge && report.isDivisible) return { refusal }
      if (!own && failures > 1) {
        const isReachable = !((await this.#post(this.#heartbeats(report), failures)) instanceof Error)
        const now = steadyNow(connection.runtime)
        blocked = isReachable ? { since: now, ...blocked, times: (blocked?.times ?? 0) + 1 } : undefined
        if (isReachable) onBlocked()
        // A firewall's rule may be mended, so a result is held for as long as a silent worker is waited for.
        const isLasting = blocked && blocked.times >= LASTING_TIMES && now - blocked.since >= LAST_CHANCE_MS
        if (isLasting || (blocked && blocked.times > 1 && (isTooLarge || report.isDivisible))) return { refusal }
      }
      await this.pause(failures, error instanceof ApiError ? error.retryAfterMs : 0)
    }
    return { failure: this.#finalFailure }
  }

  #heartbeats({ leaseIds }: Report): string {
    const items = leaseIds().map((lease_id) => ({ lease_id, type: 'heartbeat' }))
    return JSON.stringify({ worker_id: this.#terms.worker_id, items })
  }

  #post(body: string, tries: number): Promise<ReportReply | Error> {
    const { lease_ms: leaseMs = DEFAULT_LEASE_MS } = this.#terms
    const firstMs = Math.max(leaseMs * SILENCE_SHARE, LEAST_SILENCE_MS)
    const waitMs = Math.min(firstMs * 2 ** Math.max(0, tries - 2), LONGEST_SILENCE_MS) + body.length / CHARS_PER_MS
    const silenceMs = this.#isOutOfTime ? LEAST_SILENCE_MS : Math.round(waitMs)
    const isAnswer = (reply: Partial<ReportReply>): boolean =>
      Array.isArray(reply.answers) && Array.isArray(reply.leases)
    return this.#interruptible((signal) =>
      this.#connection.call('reportSteps', { body, once: true, silenceMs, signal, isAnswer }),
    )
  }

  async #interruptible<Value>(work: (signal: AbortSignal) => Promise<Value>): Promise<Value | Error> {
    const controller = new AbortController()
    this.#underWay.add(controller)
    try {
      return await work(controller.signal)
    } catch (error) {
      return controller.signal.aborted ? new ConnectionError('the worker is out of time') : (error as Error)
    } finally {
      this.#underWay.delete(controller)
    }
  }
}
