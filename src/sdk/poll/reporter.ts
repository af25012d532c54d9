import type { ErrorBody } from '../../common/errors.ts'
import { MAX_BATCH_BYTES } from '../../common/limits.ts'
import { type Lease, type LeaseTerms, MAX_REPORT_ITEMS, type ReportAnswer, type ReportReply } from '../../wire/steps.ts'
import type { Connection } from '../client/connection.ts'
import type { Message } from '../execute/host.ts'
import { itemText } from '../execute/messages.ts'
import { steadyNow } from '../runtime.ts'
import { Delivery, type Outcome } from './delivery.ts'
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
  type: Message['type']
  text: string
  result: Reported | undefined
  /** Halved whenever a report that held it is refused whole, so that one bad item does not get the others refused. */
  mostInBatch: number
  onAnswer(answer: ReportAnswer): void
}

function countByRun(entries: Entry[]): Map<string, number> {
  const counts = new Map<string, number>()
  for (const { result } of entries) if (result) counts.set(result.runId, (counts.get(result.runId) ?? 0) + 1)
  return counts
}

const askedPauseMs = (answer: ReportAnswer): number => ('retry_after_ms' in answer && answer.retry_after_ms) || 0

export interface ReporterHost {
  offer(results: Reported[]): Take
  withdraw(take: Take): void
  /** Called after each reply, once its items have their answers. */
  admit(leases: Lease[]): void
  notify(error: Error): void
}

/** Carries everything a worker says about its leases to `/steps/report`, in batches, each lease's items in order. */
export class Reporter {
  readonly delivery: Delivery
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
    this.delivery = new Delivery(connection, terms, (error) => host.notify(error))
  }

  /** `onAnswer` is called exactly once: with the engine's answer, or with an error if none could be had. */
  send(lease: Lease, message: Message, onAnswer: Entry['onAnswer'], result?: Reported): void {
    const text = itemText(lease, message)
    this.#queue.push({
      leaseId: lease.lease_id,
      type: message.type,
      text,
      result,
      mostInBatch: MAX_REPORT_ITEMS,
      onAnswer,
    })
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
    let most = MAX_REPORT_ITEMS
    const stragglers = this.#runsWithStragglers()
    for (const entry of this.#queue) {
      const ready = !this.#leasesInFlight.has(entry.leaseId) && !stragglers.has(entry.result?.runId)
      if (ready)
        full ||= batch.length > 0 && (batch.length >= entry.mostInBatch || chars + entry.text.length > MAX_BATCH_CHARS)
      if (full || !ready) {
        rest.push(entry)
        continue
      }
      chars += entry.text.length
      most = Math.min(most, entry.mostInBatch)
      full = batch.push(entry) >= most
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
    const { runtime } = this.#connection
    const requestId = runtime.uniqueId()
    const since = steadyNow(runtime)
    let open = batch
    for (let failures = 1; open.length > 0; failures++) {
      const reply = await this.#post(open, requestId)
      open = this.#applyAnswers(open, reply.answers, this.delivery.isHopeless(since))
      this.#host.admit(reply.leases)
      void this.#gather()
      if (open.length > 0) await this.delivery.pause(failures, Math.max(0, ...reply.answers.map(askedPauseMs)))
    }
  }

  async #post(entries: Entry[], requestId: string): Promise<ReportReply> {
    const results = entries.flatMap(({ result }) => result ?? [])
    const take = this.#host.offer(results)
    // A worker may serve hundreds of definitions, and a report can bring leases of only these.
    const ownVersions = Object.fromEntries([...take.definitionIds].map((id) => [id, this.#terms.versions?.[id]]))
    const asked = take.givesWay
      ? { project: this.#connection.project, gives_way: take.givesWay }
      : { versions: ownVersions }
    const envelope = JSON.stringify({ ...this.#terms, ...asked, request_id: requestId, take: take.byRun })
    const report = {
      body: `${envelope.slice(0, -1)},"items":[${entries.map(({ text }) => text)}]}`,
      leaseIds: () => [...new Set(entries.flatMap(({ leaseId, type }) => (type === 'release' ? [] : leaseId)))],
      isDivisible: entries.length > 1,
    }
    const carried = countByRun(entries)
    this.#inFlight.add(carried)
    const outcome = await this.delivery.deliver(report, () => {
      // What is held up for its own content must not hold up the rest.
      if (this.#inFlight.delete(carried)) void this.#gather()
    })
    this.#inFlight.delete(carried)
    this.#host.withdraw(take)
    return 'reply' in outcome ? outcome.reply : this.#undelivered(entries, outcome)
  }

  /** Stands in for the reply to a report that failed whole. No answers means that its items are queued again. */
  #undelivered(entries: Entry[], outcome: Exclude<Outcome, { reply: unknown }>): ReportReply {
    if ('refusal' in outcome && entries.length > 1) {
      const mostInBatch = Math.ceil(entries.length / 2)
      this.#queue = [...entries.map((entry) => ({ ...entry, mostInBatch })), ...this.#queue]
      return { answers: [], leases: [] }
    }
    const answer: ErrorBody =
      'refusal' in outcome ? outcome.refusal : { error: 'internal_error', message: outcome.failure.message }
    const cause = 'failure' in outcome ? outcome.failure : undefined
    const what = entries.some(({ result }) => result) ? 'results were' : 'a report was'
    this.#host.notify(new Error(`${what} not delivered: ${answer.message}`, { cause }))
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
