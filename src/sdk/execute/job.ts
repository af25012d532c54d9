import type { ErrorBody } from '../../common/errors.ts'
import type { JsonObject } from '../../common/json-types.ts'
import type { Lease, ReportAnswer, ReportItem, StepError } from '../../wire/steps.ts'
import type { StepBody } from '../context.ts'
import { storedText } from '../json-text.ts'
import type { Runtime } from '../runtime.ts'
import { AttemptContext, type RunningAttempt } from './attempt-context.ts'
import { type FailedAttempt, stepErrorOf } from './failure.ts'
import { Telemetry, type TelemetryListener } from './telemetry.ts'

/** Long enough for a body that records usage and returns to need no heartbeat. */
const USAGE_DELAY_MS = 2
/** A body that counts tokens as they stream must not cost a commit for each. */
const USAGE_GAP_MS = 50

/** A report item whose other members are already JSON text, each with a leading comma. */
export interface Message {
  type: ReportItem['type']
  members: string
}

export const RELEASE: Message = { type: 'release', members: '' }

export function failure(error: StepError): Message {
  return { type: 'fail', members: `,"error":${JSON.stringify(error)}` }
}

/** Tells the worker's owner of the failure, and gives the message that tells the engine. */
export function failureOf(thrown: unknown, lease: Lease, host: JobHost, known?: Partial<StepError>): Message {
  const error = { ...stepErrorOf(thrown, lease, host.runtime.now()), ...known }
  const { run_id: runId, definition_id: definitionId, step_key: stepKey, attempt } = lease
  host.onStepFailure({ runId, definitionId, stepKey, attempt, error, thrown })
  return failure(error)
}

/** What a job needs from the place where it runs. */
export interface JobHost {
  readonly runtime: Runtime
  /** Once set, an `at_most_once` body that has not begun is handed back. */
  readonly stopping: boolean
  /** Tells the engine, in order for each lease. `onAnswer` is called once, with an error if no answer could be had. */
  report(lease: Lease, message: Message, onAnswer: (answer: ReportAnswer) => void): void
  notify(error: Error): void
  onStepFailure(failed: FailedAttempt): void
}

/** Runs the body of one lease, and reports its start, heartbeats, usage and checkpoints through its host. */
export class Job implements RunningAttempt, TelemetryListener {
  readonly lease: Lease
  /** When the engine last heard of this lease. */
  renewedAt: number
  statePatch: JsonObject | undefined
  readonly #body: StepBody
  readonly #host: JobHost
  #ended = false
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
    this.renewedAt = host.runtime.now()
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
    const timeoutMs = this.lease.deadline_ms
    const timeOut = (): void => this.abort(`the step timed out after ${timeoutMs} ms`, 'TimeoutError')
    const cancelTimeout = timeoutMs === undefined ? undefined : this.#host.runtime.setTimer(timeOut, timeoutMs)
    let outcome: Message | undefined
    try {
      if (this.lease.effect === 'at_most_once') {
        const answer = await this.#ask({ type: 'started', members: '' })
        if ('error' in answer || this.#host.stopping) return RELEASE
      }
      if (this.#abortReason) return RELEASE
      const body = this.#body
      outcome = this.#completion(await body(new AttemptContext(this), this.lease.input))
    } catch (thrown) {
      // A throw after an abort is caused by the abort, and the engine has already decided how the attempt ends.
      if (!this.#abortReason) outcome = failureOf(thrown, this.lease, this.#host)
    } finally {
      this.#telemetry?.endOpenSpans()
      this.#ended = true
      cancelTimeout?.()
      this.#cancelUsageTimer?.()
    }
    const members = this.#telemetry?.drain()
    if (!members) return outcome
    // What an aborted body spent is still charged.
    return { type: outcome?.type ?? 'heartbeat', members: (outcome?.members ?? '') + members }
  }

  abort(message: string, name = 'AbortError'): void {
    this.#abortReason ??= new DOMException(message, name)
    this.#controller?.abort(this.#abortReason)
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

  #noteLateUsage(): void {
    if (this.#lateUsageNoted) return
    this.#lateUsageNoted = true
    const { step_key, run_id } = this.lease
    const advice = 'Await the model call in the body.'
    this.#host.notify(new Error(`step ${step_key} of ${run_id} had ended, so its usage was not charged. ${advice}`))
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
