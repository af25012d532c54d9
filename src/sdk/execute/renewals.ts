/** What a job tells the engine while its body runs. Each message renews the lease, and carries the usage, spans and tags so far. */
import type { ErrorBody } from '../../common/errors.ts'
import type { TagChanges } from '../../wire/runs.ts'
import type { Lease, ReportAnswer } from '../../wire/steps.ts'
import { steadyNow } from '../runtime.ts'
import type { JobHost, Message } from './host.ts'
import { losesLease } from './messages.ts'
import { Telemetry, type TelemetryListener } from './telemetry.ts'
import { UnsentTags } from './unsent-tags.ts'

/** Long enough for a body that records usage or tags and returns to need no heartbeat. */
const SEND_DELAY_MS = 2
/** A body that counts tokens as they stream must not cost a commit for each. */
const SEND_GAP_MS = 50

export class Renewals implements TelemetryListener {
  /** When the engine last heard of the lease. */
  renewedAt: number
  /** The body has ended, so nothing more is sent by itself. */
  isClosed = false
  readonly tags = new UnsentTags()
  readonly #lease: Lease
  readonly #host: JobHost
  readonly #onLost: (answer: ErrorBody) => void
  #telemetry: Telemetry | undefined
  #unanswered = 0
  #checkpoints = 0
  #hasUnsent = false
  #cancelTimer: (() => void) | undefined
  #sentAt = 0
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
    this.#hasUnsent = false
    const accepted = this.tags.sending()
    const asking = this.ask({ type: 'heartbeat', members: members + this.drain() })
    void asking.then((answer) => 'error' in answer || accepted())
    return asking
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

  /** Sends the usage, spans and tags, if the body has recorded any. */
  flush(): void {
    if (this.#telemetry || !this.tags.isEmpty) void this.renew()
  }

  close(isSuspended: boolean): void {
    this.#telemetry?.endOpenSpans(isSuspended)
    this.isClosed = true
    this.#cancelTimer?.()
  }

  /** The members for the next message. */
  drain(): string {
    return (this.#telemetry?.drain() ?? '') + this.tags.member
  }

  setTags(changes: TagChanges): void {
    this.tags.add(changes)
    this.#renewSoon()
  }

  usageChanged(): void {
    if (this.isClosed) this.#noteLateUsage()
    this.#renewSoon()
  }

  spansPiledUp(): void {
    if (!this.isClosed) void this.renew()
  }

  #renewSoon(): void {
    this.#hasUnsent = true
    if (this.#cancelTimer || this.isClosed) return
    const { runtime } = this.#host
    const send = async (): Promise<void> => {
      this.#sentAt = steadyNow(runtime)
      if (this.#hasUnsent) await this.renew()
      this.#cancelTimer = undefined
      if (this.#hasUnsent && !this.isClosed) this.#renewSoon()
    }
    const delayMs = Math.max(SEND_DELAY_MS, this.#sentAt + SEND_GAP_MS - steadyNow(runtime))
    this.#cancelTimer = runtime.setTimer(send, delayMs)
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
