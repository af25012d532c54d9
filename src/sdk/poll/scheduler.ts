import type { ErrorBody } from '../../common/errors.ts'
import { LAST_CHANCE_MS } from '../../wire/leases.ts'
import {
  DEFAULT_LEASE_MS,
  type Lease,
  type LeaseTerms,
  type NewsRequest,
  type ReportAnswer,
  type StepNews,
} from '../../wire/steps.ts'
import type { Connection } from '../client/connection.ts'
import type { StepBody } from '../context.ts'
import { errorBodyOf } from '../errors.ts'
import type { JobHost, JobSetting, Message } from '../execute/host.ts'
import { HUNG_AFTER_MS, Job } from '../execute/job.ts'
import { failure, failureIfRefused, isResult, RELEASE } from '../execute/messages.ts'
import { type Runtime, steadyNow } from '../runtime.ts'
import { CLAIMING, Claimer, type ClaimerHost } from './claimer.ts'
import { Reporter, type ReporterHost } from './reporter.ts'
import { type Reported, Slots, type Take } from './slots.ts'

/** How long a lease may wait for a slot before it goes back for another worker. */
const SURPLUS_WAIT_MS = 250

export interface SchedulerOptions {
  connection: Connection
  terms: LeaseTerms
  /** What it claims whenever it has room. With none it has only the leases given to `admit`, and those that follow. */
  definitions?: string[]
  concurrency: number
  heartbeatMs: number
  bodyFor(lease: Lease): StepBody | undefined
  /** Whether its run ends with this step. Such a result frees its slot, so it has no need to give way. */
  isLast?(lease: Lease): boolean
  setting: JobSetting
  /** How many more leases it may ask for with its results. Default: all that it has room for. */
  mayTake?(): number
  /** A lease that may not begin is handed back. */
  mayBegin?(lease: Lease): boolean
  /** Stops the worker, and makes `serve()` reject. */
  fail(error: Error): void
}

/** Decides which of a worker's leases runs when, from its first claim to its last report. */
export class Scheduler implements ClaimerHost, ReporterHost, JobHost {
  readonly runtime: Runtime
  readonly setting: JobSetting
  readonly notify: JobSetting['notify']
  readonly fail: SchedulerOptions['fail']
  stopping = false
  readonly #options: SchedulerOptions
  readonly #slots: Slots
  readonly #claimer: Claimer | undefined
  readonly #reporter: Reporter
  /** Ids stay until the last message is answered, since a repeated request brings the same leases again. */
  readonly #held = new Set<string>()
  readonly #waiting = new Set<Job>()
  readonly #running = new Set<Job>()
  /** Messages from running bodies, which may outlast them. */
  #unanswered = 0
  #cancelHeartbeat: (() => void) | undefined
  #cancelSurplusTimer: (() => void) | undefined
  readonly #onDrained: (() => void)[] = []

  constructor(options: SchedulerOptions) {
    const { connection, terms, definitions } = options
    this.#options = options
    this.runtime = connection.runtime
    this.setting = options.setting
    this.notify = options.setting.notify
    this.fail = options.fail
    this.#slots = new Slots(options.concurrency)
    this.#reporter = new Reporter(connection, terms, this)
    const claim = { ...terms, project: connection.project, definitions }
    this.#claimer = definitions && new Claimer(connection, claim, this.#slots, this)
    this.#claimer?.claimIfFree()
  }

  /**
   * Resolves when every body has ended and the engine has been told of every lease. Unless `abandon` is sure to follow,
   * an outage is waited out for as long as the engine waits for a silent worker.
   */
  async finish(willAbandon = false): Promise<void> {
    const { lease_ms: leaseMs = DEFAULT_LEASE_MS } = this.#options.terms
    this.stopping = true
    if (!willAbandon) this.#reporter.delivery.patienceMs = leaseMs + LAST_CHANCE_MS
    for (const job of this.#waiting) this.#release(job)
    await this.#claimer?.close()
    await this.drained()
  }

  /** Resolves when it holds no lease. */
  async drained(): Promise<void> {
    // The reply that ends one lease may bring the next.
    while (this.#held.size + this.#unanswered > 0) await new Promise<void>((resolve) => this.#onDrained.push(resolve))
    this.#cancelHeartbeat?.()
    this.#cancelSurplusTimer?.()
  }

  /** Aborts the running bodies and stops waiting for them. Their leases expire. What is not yet reported gets a last try. */
  abandon(reason: string): void {
    this.#reporter.delivery.hurry()
    for (const job of this.#running) {
      job.onHung = undefined
      job.abort(reason)
      this.#vacate(job)
      this.#forget(job.lease)
    }
  }

  report(lease: Lease, message: Message, onAnswer: (answer: ReportAnswer) => void): void {
    this.#unanswered++
    this.#reporter.send(lease, message, (answer) => {
      this.#unanswered--
      onAnswer(answer)
      this.#checkDrained()
    })
  }

  listen({ lease_id }: Lease, request: NewsRequest, signal: AbortSignal): Promise<StepNews | ErrorBody> {
    const call = { params: { lease_id }, body: request, signal, holdMs: request.wait_ms, patient: () => true }
    const isAnswer = ({ ended }: Partial<StepNews>): boolean => Array.isArray(ended)
    return this.#options.connection.call('readStepNews', { ...call, ...CLAIMING, isAnswer }).catch(errorBodyOf)
  }

  offer(results: Reported[]): Take {
    const take = this.#slots.offer(this.stopping ? [] : results, this.#options.mayTake?.())
    const goesOn = results.some(({ runId, isLast }) => take.byRun[runId] && !isLast)
    return { ...take, givesWay: goesOn ? this.#claimer?.givesWay() : undefined }
  }

  withdraw(take: Take): void {
    this.#slots.withdraw(take)
  }

  admit(leases: Lease[]): void {
    for (const lease of leases) {
      if (this.#held.has(lease.lease_id)) continue
      this.#held.add(lease.lease_id)
      this.#schedule(lease)
    }
    this.#claimer?.claimIfFree()
  }

  #schedule(lease: Lease): void {
    const body = this.#options.bodyFor(lease)
    // A lease that has lapsed is for a worker that still holds it, and this one does not.
    if (lease.lapsed || this.stopping || this.#options.mayBegin?.(lease) === false) this.#close(lease, RELEASE)
    else if (!body) {
      const version = lease.code_version ?? lease.definition_version
      const message = `this worker has no step "${lease.step_id}" of "${lease.definition_id}" version ${version}`
      this.#close(lease, failure({ class: 'unservable', message }))
    } else if (this.#slots.canBegin) void this.#run(new Job(lease, body, this))
    else {
      this.#waiting.add(new Job(lease, body, this))
      this.#slots.waiting++
      this.#cancelSurplusTimer ??= this.runtime.setTimer(() => this.#releaseSurplus(), SURPLUS_WAIT_MS)
    }
  }

  async #run(job: Job): Promise<void> {
    const slots = this.#slots
    slots.running++
    this.#running.add(job)
    this.#cancelHeartbeat ??= this.runtime.setTimer(() => this.#heartbeat(), this.#options.heartbeatMs)
    job.onHung = () => this.#leaveHung(job)
    const message = await job.run()
    const hadSlot = this.#vacate(job)
    if (hadSlot && message && isResult(message)) {
      const { run_id: runId, definition_id: definitionId } = job.lease
      const keepsSlot = slots.free > 0
      this.#claimer?.countResult()
      if (keepsSlot) slots.kept++
      this.#close(job.lease, message, { runId, definitionId, keepsSlot, isLast: this.#options.isLast?.(job.lease) })
    } else if (message) this.#close(job.lease, message)
    else this.#forget(job.lease)
    if (hadSlot) this.#fillSlot()
  }

  #vacate(job: Job): boolean {
    const hadSlot = this.#running.delete(job)
    if (hadSlot) this.#slots.running--
    return hadSlot
  }

  /** Nothing can end such a body, but it need not keep other steps waiting. If it does return, its usage is reported. */
  #leaveHung(job: Job): void {
    if (!this.#vacate(job)) return
    this.#forget(job.lease)
    const { step_key, definition_id, run_id } = job.lease
    const what = `step ${step_key} of ${definition_id} (${run_id}) is still running ${HUNG_AFTER_MS} ms after it was aborted`
    this.notify(new Error(`${what}, and has lost its slot. Pass ctx.signal to what it awaits.`))
    this.#fillSlot()
  }

  #fillSlot(): void {
    const [next] = this.#waiting
    if (next) {
      this.#unqueue(next)
      void this.#run(next)
    }
    this.#claimer?.claimIfFree()
  }

  #close(lease: Lease, message: Message, result?: Reported): void {
    const onAnswer = (answer: ReportAnswer): void => {
      if (result?.keepsSlot) this.#slots.kept--
      const refused = result && failureIfRefused(message, answer, lease, this)
      if (refused) this.#close(lease, refused)
      else this.#forget(lease)
    }
    this.#reporter.send(lease, message, onAnswer, result)
  }

  #forget(lease: Lease): void {
    this.#held.delete(lease.lease_id)
    this.#checkDrained()
  }

  #checkDrained(): void {
    if (this.#held.size === 0) for (const resolve of this.#onDrained.splice(0)) resolve()
  }

  #unqueue(job: Job): void {
    this.#waiting.delete(job)
    this.#slots.waiting--
  }

  #release(job: Job): void {
    this.#unqueue(job)
    this.#close(job.lease, RELEASE)
  }

  #releaseSurplus(): void {
    this.#cancelSurplusTimer = undefined
    for (const job of this.#waiting) {
      const leftMs = job.renewedAt + SURPLUS_WAIT_MS - steadyNow(this.runtime)
      if (leftMs <= 0) this.#release(job)
      else this.#cancelSurplusTimer ??= this.runtime.setTimer(() => this.#releaseSurplus(), leftMs)
    }
  }

  /** One timer serves every lease, so their heartbeats share a report and a short step costs none. */
  #heartbeat(): void {
    const { heartbeatMs } = this.#options
    const staleAt = steadyNow(this.runtime) - heartbeatMs / 2
    for (const job of this.#running) if (job.renewedAt <= staleAt) job.heartbeat()
    this.#cancelHeartbeat =
      this.#running.size > 0 ? this.runtime.setTimer(() => this.#heartbeat(), heartbeatMs) : undefined
  }
}
