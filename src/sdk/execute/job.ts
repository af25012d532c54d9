import type { ErrorBody } from '../../common/errors.ts'
import type { JsonObject } from '../../common/json-types.ts'
import type { Lease, ReportAnswer } from '../../wire/steps.ts'
import type { StepBody, StepwardEnv } from '../context.ts'
import { messageOf, RetryableError } from '../errors.ts'
import { storedText } from '../json-text.ts'
import { takeTurn } from './alone.ts'
import { AttemptContext, type RunningAttempt } from './attempt-context.ts'
import type { JobHost, Message } from './host.ts'
import { failureOf, RELEASE } from './messages.ts'
import { Telemetry, type TelemetryListener } from './telemetry.ts'

/** Long enough for a body that records usage and returns to need no heartbeat. */
const USAGE_DELAY_MS = 2
/** A body that counts tokens as they stream must not cost a commit for each. */
const USAGE_GAP_MS = 50

/** Where a body's time is limited, how long one that was aborted has to record what it spent. */
const ABORT_GRACE_MS = 1_000

/** Runs the body of one lease, and reports its start, heartbeats, usage and checkpoints through its host. */
export class Job implements RunningAttempt, TelemetryListener {
  readonly lease: Lease
  /** When the engine last heard of this lease. */
  renewedAt: number
  statePatch: JsonObject | undefined
  readonly #body: StepBody
  readonly #host: JobHost
  readonly #leasedAt: number
  readonly #atEnd: (() => void)[] = []
  #ended = false
  /** Stops waiting for the body. */
  #giveUp: (() => void) | undefined
  #abortReason: Error | undefined
  #controller: AbortController | undefined
  #telemetry: Telemetry | undefined
  #unanswered = 0
  #usageUnsent = false
  #cancelUsageTimer: (() => void) | undefined
  #usageSentAt = 0
  #lateUsageNoted = false

  constructor(lease: Lease, body: StepBody, host: JobHost) {
    this.lease = lease
    this.#body = body
    this.#host = host
    this.#leasedAt = host.runtime.now()
    this.renewedAt = this.#leasedAt
  }

  get env(): StepwardEnv {
    return this.#host.setting.env
  }

  get signal(): AbortSignal {
    this.#controller ??= new AbortController()
    if (this.#abortReason) this.#controller.abort(this.#abortReason)
    return this.#controller.signal
  }

  get telemetry(): Telemetry {
    this.#telemetry ??= new Telemetry(this.#host.runtime, this.lease.span_id, this)
    return this.#telemetry
  }

  /** Runs the body, and resolves to the lease's last message if it needs one. Never rejects. */
  async run(): Promise<Message | undefined> {
    const { runtime, setting } = this.#host
    const { deadline_ms: timeoutMs, alone_ms: aloneMs, effect } = this.lease
    let outcome: Message | undefined
    try {
      if (aloneMs !== undefined) this.#atEnd.push(await takeTurn(runtime, setting.process, aloneMs, this.signal))
      if (timeoutMs !== undefined) this.#after(timeoutMs, () => this.#timeOut())
      if (effect === 'at_most_once' || aloneMs !== undefined) {
        const answer = await this.#ask({ type: 'started', members: '' })
        if ('error' in answer || this.#host.stopping) return RELEASE
      }
      if (this.#abortReason) return RELEASE
      const limit = setting.timeLimit?.()
      outcome = await (limit ? this.#withinLimit(limit) : this.#runBody())
    } catch {
      // It was aborted while it waited its turn.
      return RELEASE
    } finally {
      this.#telemetry?.endOpenSpans()
      this.#ended = true
      for (const end of this.#atEnd) end()
      this.#cancelUsageTimer?.()
    }
    const members = this.#telemetry?.drain()
    if (!members) return outcome
    // What an aborted body spent is still charged.
    return { type: outcome?.type ?? 'heartbeat', members: (outcome?.members ?? '') + members }
  }

  abort(message: string, name = 'AbortError'): void {
    if (this.#abortReason) return
    this.#abortReason = new DOMException(message, name)
    if (this.#giveUp && !this.#ended) this.#after(ABORT_GRACE_MS, this.#giveUp)
    this.#controller?.abort(this.#abortReason)
  }

  /** For a lease that the engine has ended. If that was its timeout, the body is told so. */
  abortAsEnded(message: string): void {
    const { deadline_ms: timeoutMs = Infinity } = this.lease
    if (this.#host.runtime.now() - this.#leasedAt >= timeoutMs) this.#timeOut()
    else this.abort(message)
  }

  /** Renews the lease, unless a message that will do so is on its way. */
  heartbeat(): void {
    if (this.#unanswered === 0 && !this.#ended && !this.#abortReason) void this.#renew()
  }

  async saveCheckpoint(text: string): Promise<void> {
    if (this.#abortReason) throw this.#abortReason
    if (this.#ended) throw new Error('a checkpoint cannot be saved after the step has ended')
    const answer = await this.#renew(`,"checkpoint":${text}`)
    if ('error' in answer) throw this.#abortReason ?? new Error(`the checkpoint was not saved: ${answer.message}`)
  }

  usageChanged(): void {
    this.#usageUnsent = true
    if (this.#ended) this.#noteLateUsage()
    if (this.#cancelUsageTimer || this.#ended) return
    const { runtime } = this.#host
    const send = async (): Promise<void> => {
      this.#usageSentAt = runtime.now()
      if (this.#usageUnsent) await this.#renew()
      this.#cancelUsageTimer = undefined
      if (this.#usageUnsent && !this.#ended) this.usageChanged()
    }
    const delayMs = Math.max(USAGE_DELAY_MS, this.#usageSentAt + USAGE_GAP_MS - runtime.now())
    this.#cancelUsageTimer = runtime.setTimer(send, delayMs)
  }

  spansPiledUp(): void {
    if (!this.#ended) void this.#renew()
  }

  async #runBody(): Promise<Message | undefined> {
    const body = this.#body
    const counted = this.#host.setting.count?.()
    if (counted) this.#atEnd.push(counted.end)
    try {
      return this.#completion(await body(new AttemptContext(this), this.lease.input))
    } catch (thrown) {
      // A throw after an abort is caused by the abort, and the engine has already decided how the attempt ends.
      if (this.#abortReason) return undefined
      const isExcused = counted?.excuses(messageOf(thrown)) && this.lease.effect === 'at_least_once'
      return isExcused ? undefined : failureOf(thrown, this.lease, this.#host)
    }
  }

  #withinLimit({ ms, advice }: { ms: number; advice: string }): Promise<Message | undefined> {
    return new Promise((resolve) => {
      this.#giveUp = () => resolve(undefined)
      this.#after(ms, () => {
        const message = `${this.lease.step_key} was still running after ${ms} ms. ${advice}`
        if (!this.#abortReason)
          resolve(failureOf(new RetryableError(message, { inDoubt: true }), this.lease, this.#host))
        this.abort(message, 'TimeoutError')
      })
      this.#runBody().then(resolve, this.#giveUp)
    })
  }

  #timeOut(): void {
    this.abort(`the step timed out after ${this.lease.deadline_ms} ms`, 'TimeoutError')
  }

  #after(ms: number, fire: () => void): void {
    this.#atEnd.push(this.#host.runtime.setTimer(fire, ms))
  }

  #noteLateUsage(): void {
    if (this.#lateUsageNoted) return
    this.#lateUsageNoted = true
    const { step_key, run_id } = this.lease
    const advice = 'Await the model call in the body.'
    this.#host.setting.notify(
      new Error(`step ${step_key} of ${run_id} had ended, so its usage was not charged. ${advice}`),
    )
  }

  #completion(output: unknown): Message {
    try {
      const state = this.statePatch ? `,"state":${storedText('state', this.statePatch)}` : ''
      return { type: 'complete', members: `,"output":${storedText('output', output)}${state}` }
    } catch (error) {
      // The body has done its work, and only its result is lost.
      return failureOf(error, this.lease, this.#host, { in_doubt: true })
    }
  }

  #renew(members = ''): Promise<ReportAnswer> {
    this.#usageUnsent = false
    return this.#ask({ type: 'heartbeat', members: members + (this.#telemetry?.drain() ?? '') })
  }

  #ask(message: Message): Promise<ReportAnswer> {
    this.#unanswered++
    this.renewedAt = this.#host.runtime.now()
    return new Promise((resolve) => {
      this.#host.report(this.lease, message, (answer) => {
        this.#unanswered--
        if ('error' in answer && losesLease(answer)) this.abort(answer.message)
        resolve(answer)
      })
    })
  }
}

function losesLease({ error }: ErrorBody): boolean {
  return error === 'conflict' || error === 'not_found' || error === 'unauthorized' || error === 'forbidden'
}
