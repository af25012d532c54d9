import type { ErrorBody } from '../../common/errors.ts'
import { MAX_BATCH_BYTES } from '../../common/limits.ts'
import { type Lease, type LeaseTerms, MAX_REPORT_ITEMS, type ReportAnswer, type ReportReply } from '../../wire/steps.ts'
import type { Connection } from '../client/connection.ts'
import { ApiError } from '../errors.ts'
import type { Message } from '../execute/host.ts'
import { itemText } from '../execute/messages.ts'
import { sleep } from '../runtime.ts'
import type { Reported, Take } from './slots.ts'

/** Reports under way at once. With one, a result would wait out half a round trip on average; with many, batches would shrink. */
const MAX_IN_FLIGHT = 4
/** At three bytes for a character, with room for the envelope. One item by itself always fits. */
const MAX_BATCH_CHARS = Math.floor(MAX_BATCH_BYTES / 3) - 100_000
/** While a report is in flight, the next waits this long for more items. */
const BATCH_DELAY_MS = 1
/**
 * A few results wait for a report of their own run that is this many times larger. The run would make them wait anyway,
 * and sent apart they would stay apart, at a commit for each handful.
 */
const STRAGGLER_RATIO = 4
/** Bodies that began together end within a few microtasks of each other. */
const QUIET_MICROTASKS = 8

interface Entry {
  leaseId: string
  text: string
  result: Reported | undefined
  /** Set once a report that held it was refused whole, so that one bad item does not get the others refused. */
  alone: boolean
  onAnswer(answer: ReportAnswer): void
}

function countByRun(entries: Entry[]): Map<string, number> {
  const counts = new Map<string, number>()
  for (const { result } of entries) if (result) counts.set(result.runId, (counts.get(result.runId) ?? 0) + 1)
  return counts
}

export interface ReporterHost {
  readonly stopping: boolean
  offer(results: Reported[]): Take
  withdraw(take: Take): void
  /** Called after each reply, once its items have their answers. */
  admit(leases: Lease[]): void
  notify(error: Error): void
}

/** Carries everything a worker says about its leases to `/steps/report`, in batches, each lease's items in order. */
export class Reporter {
  readonly #connection: Connection
  readonly #terms: LeaseTerms
  readonly #host: ReporterHost
  readonly #leasesInFlight = new Set<string>()
  #queue: Entry[] = []
  /** For each report in flight, how many results of each run it carries. */
  readonly #inFlight = new Set<Map<string, number>>()
  #gathering = false
  #cancelBatchDelay: (() => void) | undefined

  constructor(connection: Connection, terms: LeaseTerms, host: ReporterHost) {
    this.#connection = connection
    this.#terms = terms
    this.#host = host
  }

  /** `onAnswer` is called exactly once: with the engine's answer, or with an error if none could be had. */
  send(lease: Lease, message: Message, onAnswer: Entry['onAnswer'], result?: Reported): void {
    const text = itemText(lease, message)
    this.#queue.push({ leaseId: lease.lease_id, text, result, alone: false, onAnswer })
    if (this.#inFlight.size === 0) void this.#gather()
    else if (!this.#gathering && this.#inFlight.size < MAX_IN_FLIGHT) {
      this.#cancelBatchDelay ??= this.#connection.runtime.setTimer(() => this.#flush(), BATCH_DELAY_MS)
    }
  }

  /** Flushes as soon as the queue stops growing, with no timer: one would add a millisecond to every step. */
  async #gather(): Promise<void> {
    if (this.#gathering) return
    this.#gathering = true
    for (let quiet = 0; quiet < QUIET_MICROTASKS; ) {
      const { length } = this.#queue
      await undefined
      quiet = this.#queue.length === length || length >= MAX_REPORT_ITEMS ? quiet + 1 : 0
    }
    this.#gathering = false
    this.#flush()
  }

  #flush(): void {
    this.#cancelBatchDelay?.()
    this.#cancelBatchDelay = undefined
    while (this.#inFlight.size < MAX_IN_FLIGHT) {
      const batch = this.#nextBatch()
      if (batch.length === 0) return
      void this.#deliver(batch)
    }
  }

  #nextBatch(): Entry[] {
    const batch: Entry[] = []
    const rest: Entry[] = []
    let chars = 0
    let full = false
    const stragglers = this.#runsWithStragglers()
    for (const entry of this.#queue) {
      const ready = !this.#leasesInFlight.has(entry.leaseId) && !stragglers.has(entry.result?.runId)
      if (ready) full ||= batch.length > 0 && (entry.alone || chars + entry.text.length > MAX_BATCH_CHARS)
      if (full || !ready) {
        rest.push(entry)
        continue
      }
      chars += entry.text.length
      full = batch.push(entry) === MAX_REPORT_ITEMS || entry.alone
    }
    this.#queue = rest
    for (const { leaseId } of batch) this.#leasesInFlight.add(leaseId)
    return batch
  }

  #runsWithStragglers(): Set<string | undefined> {
    const runs = new Set<string | undefined>()
    for (const [runId, queued] of countByRun(this.#queue)) {
      for (const carried of this.#inFlight) if ((carried.get(runId) ?? 0) > queued * STRAGGLER_RATIO) runs.add(runId)
    }
    return runs
  }

  /** Every repeat has the same `request_id`, so leases that were granted in a lost reply come again. */
  async #deliver(batch: Entry[]): Promise<void> {
    const connection = this.#connection
    const requestId = connection.runtime.uniqueId()
    let open = batch
    for (let failures = 1; open.length > 0; failures++) {
      const take = this.#host.offer(open.flatMap(({ result }) => result ?? []))
      const carried = countByRun(open)
      this.#inFlight.add(carried)
      const reply = await this.#post(open, requestId, take).catch((error: Error) => this.#refused(open, error))
      this.#inFlight.delete(carried)
      this.#host.withdraw(take)
      open = this.#applyAnswers(open, reply.answers, this.#host.stopping && connection.exhausted(failures))
      this.#host.admit(reply.leases)
      void this.#gather()
      if (open.length > 0) await sleep(connection.runtime, connection.backoffMs(failures))
    }
  }

  #post(entries: Entry[], requestId: string, take: Take): Promise<ReportReply> {
    // A worker may serve hundreds of definitions, and a report can bring leases of only these.
    const versions = Object.fromEntries([...take.definitionIds].map((id) => [id, this.#terms.versions?.[id]]))
    const envelope = JSON.stringify({ ...this.#terms, versions, request_id: requestId, take: take.byRun })
    return this.#connection.call('reportSteps', {
      body: `${envelope.slice(0, -1)},"items":[${entries.map(({ text }) => text)}]}`,
      patient: () => !this.#host.stopping,
      onOutage: (error) => this.#host.notify(error),
    })
  }

  /** Stands in for the reply to a report that failed whole. No answers means that its items are queued again. */
  #refused(entries: Entry[], error: Error): ReportReply {
    const refusal = error instanceof ApiError && error.code !== 'unavailable' ? error.body : undefined
    if (refusal && entries.length > 1) {
      this.#queue = [...entries.map((entry) => ({ ...entry, alone: true })), ...this.#queue]
      return { answers: [], leases: [] }
    }
    this.#host.notify(error)
    const answer: ErrorBody = refusal ?? { error: 'internal_error', message: error.message }
    return { answers: entries.map(() => answer), leases: [] }
  }

  /** Returns the entries to send again. */
  #applyAnswers(entries: Entry[], answers: ReportAnswer[], giveUp: boolean): Entry[] {
    const again: Entry[] = []
    entries.forEach((entry, index) => {
      const answer = answers[index]
      this.#leasesInFlight.delete(entry.leaseId)
      if (answer && 'error' in answer && answer.error === 'unavailable' && !giveUp) again.push(entry)
      else if (answer) entry.onAnswer(answer)
    })
    for (const { leaseId } of again) this.#leasesInFlight.add(leaseId)
    return again
  }
}
