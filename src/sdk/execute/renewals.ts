/** What a job tells the engine while its body runs. Each message renews the lease, and carries the usage and spans so far. */
import type { ErrorBody } from '../../common/errors.ts'
import type { Lease, ReportAnswer } from '../../wire/steps.ts'
import { steadyNow } from '../runtime.ts'
import type { JobHost, Message } from './host.ts'
import { losesLease } from './messages.ts'
import { Telemetry, type TelemetryListener } from './telemetry.ts'

/** Long enough for a body that records usage and returns to need no heartbeat. */
const USAGE_DELAY_MS = 2
/** A body that counts tokens as they stream must not cost a commit for each. */
const USAGE_GAP_MS = 50

export class Renewals implements TelemetryListener {
  /** When the engine last heard of the lease. */
  renewedAt: number
  /** The body has ended, so nothing more is sent by itself. */
  isClosed = false
  readonly #lease: Lease
  readonly #host: JobHost
  readonly #onLost: (answer: ErrorBody) => void
  #telemetry: Telemetry | undefined
  #unanswered = 0
  #checkpoints = 0
  #usageUnsent = false
  #cancelUsageTimer: (() => void) | undefined
  #usageSentAt = 0
  #lateUsageNoted = false

  constructor(lease: Lease, host: JobHost, onLost: (answer: ErrorBody) => void) {
    this.#lease = lease
    this.#host = host
    this.#onLost = onLost
    this.renewedAt = steadyNow(host.runtime)
  }

  get telemetry(): Telemetry {
    this.#telemetry ??= new Telemetry(this.#host.runtime, this.#lease.span_id, this)
    return this.#telemetry
  }

  ask(message: Message): Promise<ReportAnswer> {
    this.#unanswered++
    this.renewedAt = steadyNow(this.#host.runtime)
    return new Promise((resolve) => {
      this.#host.report(this.#lease, message, (answer) => {
        this.#unanswered--
        if ('error' in answer && losesLease(answer)) this.#onLost(answer)
        resolve(answer)
      })
    })
  }

  renew(members = ''): Promise<ReportAnswer> {
    this.#usageUnsent = false
    return this.ask({ type: 'heartbeat', members: members + this.drain() })
  }

  /** For what the body cannot go on without. If the engine is given up on, so is the lease: the step has not failed. */
  async store(members: string): Promise<ReportAnswer> {
    const answer = await this.renew(members)
    if ('error' in answer && (answer.error === 'unavailable' || answer.error === 'internal_error')) this.#onLost(answer)
    return answer
  }

  saveCheckpoint(text: string): Promise<ReportAnswer> {
    return this.store(`,"checkpoint":${text},"checkpoint_number":${++this.#checkpoints}`)
  }

  /** Renews the lease, unless a message that will do so is on its way. */
  heartbeat(): void {
    if (this.#unanswered === 0 && !this.isClosed) void this.renew()
  }

  /** Sends the usage and spans, if the body has recorded any. */
  flush(): void {
    if (this.#telemetry) void this.renew()
  }

  close(isSuspended: boolean): void {
    this.#telemetry?.endOpenSpans(isSuspended)
    this.isClosed = true
    this.#cancelUsageTimer?.()
  }

  /** The members for the next message. */
  drain(): string {
    return this.#telemetry?.drain() ?? ''
  }

  usageChanged(): void {
    this.#usageUnsent = true
    if (this.isClosed) this.#noteLateUsage()
    if (this.#cancelUsageTimer || this.isClosed) return
    const { runtime } = this.#host
    const send = async (): Promise<void> => {
      this.#usageSentAt = steadyNow(runtime)
      if (this.#usageUnsent) await this.renew()
      this.#cancelUsageTimer = undefined
      if (this.#usageUnsent && !this.isClosed) this.usageChanged()
    }
    const delayMs = Math.max(USAGE_DELAY_MS, this.#usageSentAt + USAGE_GAP_MS - steadyNow(runtime))
    this.#cancelUsageTimer = runtime.setTimer(send, delayMs)
  }

  spansPiledUp(): void {
    if (!this.isClosed) void this.renew()
  }

  #noteLateUsage(): void {
    if (this.#lateUsageNoted) return
    this.#lateUsageNoted = true
    const { step_key, run_id } = this.#lease
    const advice = 'Await the model call in the body.'
    this.#host.setting.notify(
      new Error(`step ${step_key} of ${run_id} had ended, so its usage was not charged. ${advice}`),
    )
  }
}
