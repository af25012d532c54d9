/** The runs of one project on one shard. It calls only the project's Alerts, and only from its alarm. */
import type { Subscription } from '../../alerts/client.ts'
import { wakeBy } from '../../platform/alarms.ts'
import type { Host, Platform, PlatformObject } from '../../platform/ports.ts'
import { recordFormat } from '../../platform/record.ts'
import type {
  Count,
  DueRuns,
  DueRunsRequest,
  Exceptions,
  Filed,
  Found,
  FromVolume,
  Handover,
  Mark,
  NextVisit,
  ProjectCatalogCalls,
  Query,
  Stored,
  Summary,
} from '../calls.ts'
import type { CountsReport, CountsRequest } from '../counts/calls.ts'
import { reportCounts } from '../counts/report.ts'
import { countOf, keyOfRun } from '../queries.ts'
import { Senders } from '../senders.ts'
import { earlier, endedRoots, overdueRuns, type VisitTimes, visitTimes } from './due.ts'
import { RunAlerts } from './run-alerts.ts'
import { RunRows } from './run-rows.ts'
import { FORMAT, upgradeTables } from './schema.ts'
import { findRuns, oldestLive } from './search.ts'
import { buryRun, buryUser, checkAgainLater, erasedRoots, forgetTombstones } from './tombstones.ts'

/** Runs that began earlier still update their rows, so a volume is sealed well short of an object's 10 GB. */
export const SEAL_BYTES = 8_000_000_000
/** A seal lies this far ahead, so that no run which is already stored is past it by another machine's clock. */
const SEAL_AHEAD_MS = 60_000
const STATE = 'state'
const INDEXED_AT_ONCE = 2_000

/** The state has the format of the tables, so that older code refuses them. */
const records = recordFormat(FORMAT, (state, format) => ({ ...(state as State), tablesFormat: format }))

/** Stored only once the tables exist. */
interface State {
  handedOver: boolean
  sealedAt?: number
  visit: NextVisit
  /** The shard's directory has `visit`, or earlier times. */
  visitConfirmed: boolean
  /** The sweep has made sure of the erasures up to here. */
  erasedAfter?: Mark
  /** Set while rows of an older format are being put in the label index, newest first. */
  indexing?: { below?: string }
  /** Set while more runs are uncounted than one call can count. */
  counting?: true
  /** Set if it was stored in an older one. */
  tablesFormat?: number
}

const EMPTY: State = { handedOver: false, visit: { sequence: 0, dueAt: null, endedAt: null }, visitConfirmed: false }

export class ProjectCatalog extends Senders implements ProjectCatalogCalls, PlatformObject {
  readonly #host: Host
  readonly #platform: Platform
  readonly #rows: RunRows
  readonly #alerts: RunAlerts
  #state: State
  /** Only a write makes them, so a list of a mistyped project leaves no billed storage. */
  #hasTables: boolean

  constructor(host: Host, platform: Platform) {
    super(host)
    const state = records.read<State>(host.keyed.get(STATE))
    this.#host = host
    this.#platform = platform
    this.#state = state ?? EMPTY
    this.#hasTables = state !== undefined
    this.#rows = new RunRows(host)
    this.#alerts = new RunAlerts(host, platform)
    const older = state?.tablesFormat
    if (older === undefined) return
    host.transact(() => {
      upgradeTables(host, older)
      this.#update({ tablesFormat: undefined, indexing: {}, counting: true })
      this.#indexSome()
      this.#rows.blocks.sealSome(platform.now())
    })
  }

  called(): void {
    // In case the alarm was dropped.
    if (this.#state.indexing || this.#state.counting) wakeBy(this.#host, this.#platform.now(), this.#platform.now())
  }

  async alarm(): Promise<void> {
    this.#host.transact(() => {
      this.#indexSome()
      this.#rows.blocks.sealSome(this.#platform.now())
      this.#rows.labels.settleSome(this.#platform.now())
    })
    if (this.#state.counting) this.#count({})
    wakeBy(this.#host, await this.#alerts.feed.send(), this.#platform.now())
  }

  store({
    summary,
    copied = [],
    handover,
  }: {
    summary?: Summary
    copied?: Filed[]
    handover?: Handover
  }): Stored | null {
    const serves = this.#serves(handover)
    const { sealedAt = Infinity } = this.#state
    // A summary that was sent before the handover may arrive after it, so an erasure leaves its tombstone at once.
    const isWanted = summary && (serves || summary.erases) && Date.parse(summary.run.created_at) <= sealedAt
    // An erasure has seen the copied rows where they were.
    const summaries = [...copied.map((row) => ({ ...row, knowsOfErasure: true })), ...(isWanted ? [summary] : [])]
    const missedAt = summaries.length > 0 ? this.#host.transact(() => this.#write(summaries)) : null
    if (!serves) return null
    const userErasedAgoMs = missedAt === null ? undefined : this.#platform.now() - missedAt
    const alertFeed = summary?.erases ? this.#alerts.eraseRun(summary.run.run_id) : undefined
    return { sealedAt: this.#state.sealedAt, unconfirmed: this.#unconfirmedVisit, userErasedAgoMs, alertFeed }
  }

  subscribe(subscription: Subscription): FromVolume<object> {
    this.#alerts.subscribe(subscription, (query) => this.#find(query).rows)
    return { sealed: this.#isSealed }
  }

  noteErasedUser({ userId }: { userId: string }): Pick<Stored, 'unconfirmed'> {
    this.#host.transact(() => {
      this.#makeTables()
      const { dueAt, endedAt } = this.#state.visit
      this.#moveVisit({ dueAt: earlier(dueAt, buryUser(this.#host, userId, this.#platform.now())), endedAt }, false)
    })
    return { unconfirmed: this.#unconfirmedVisit }
  }

  confirmVisit({ sequence }: { sequence: number }): void {
    if (sequence === this.#state.visit.sequence && !this.#state.visitConfirmed) this.#update({ visitConfirmed: true })
  }

  list({ query, handover }: { query: Query; handover?: Handover }): FromVolume<Found> | null {
    if (!this.#serves(handover)) return null
    return { ...this.#find(query), sealed: this.#isSealed }
  }

  countMatches({ query }: { query: Query }): FromVolume<Count> | null {
    return this.#serves(undefined) ? { ...countOf(this.#find(query), query), sealed: this.#isSealed } : null
  }

  firstLive({ handover }: { handover?: Handover }): FromVolume<{ began?: number }> | null {
    if (!this.#serves(handover)) return null
    return { began: this.#hasTables ? oldestLive(this.#host, this.#rows.groups) : undefined, sealed: this.#isSealed }
  }

  count({ request, handover }: { request: CountsRequest; handover?: Handover }): FromVolume<CountsReport> | null {
    return this.#serves(handover) ? { ...this.#count(request), sealed: this.#isSealed } : null
  }

  dueRuns({ endedBy, overdueAfter, expiredAfter, erasedAfter, limit }: DueRunsRequest): DueRuns {
    const host = this.#host
    const now = this.#platform.now()
    return host.transact(() => {
      if (erasedAfter && erasedAfter.at >= (this.#state.erasedAfter?.at ?? 0)) this.#update({ erasedAfter })
      // The last traces of those runs may be in the label index.
      if (forgetTombstones(host, now)) this.#rows.labels.dropOldTraces(now)
      const overdue = overdueRuns(host, now, overdueAfter, limit)
      const erased = erasedRoots(host, now, this.#state.erasedAfter, limit - overdue.length)
      const room = limit - overdue.length - erased.length
      const expired = endedBy === undefined ? [] : endedRoots(host, endedBy, expiredAfter, room)
      if (room < limit || expired.length > 0) return { overdue, expired, erased }
      // These times are no earlier than the last, so the directory is safe whether or not it hears of them.
      this.#moveVisit(visitTimes(host, this.#state.erasedAfter), this.#state.visitConfirmed)
      return { overdue, expired, nextVisit: this.#state.visit }
    })
  }

  noteExceptions({ gone, inFlight, unfinished }: Exceptions): void {
    this.#host.transact(() => {
      for (const key of gone) this.#rows.delete(key, this.#platform.now())
      for (const run of inFlight) this.#rows.countRetentionFrom(run.at, run)
      for (const tombstone of unfinished) checkAgainLater(this.#host, tombstone, this.#platform.now())
    })
  }

  get #unconfirmedVisit(): NextVisit | undefined {
    return this.#state.visitConfirmed || !this.#hasTables ? undefined : this.#state.visit
  }

  get #isSealed(): boolean {
    return this.#state.sealedAt !== undefined
  }

  /** Takes over the ShardCatalog's seal as well, so that each run stays in the volume that it had. */
  #serves(handover: Handover | undefined): boolean {
    if (handover?.complete && !this.#state.handedOver) this.#update({ handedOver: true, sealedAt: handover.sealedAt })
    return handover !== undefined || this.#state.handedOver
  }

  #makeTables(): void {
    if (this.#hasTables) return
    upgradeTables(this.#host, 0)
    this.#hasTables = true
    this.#update({})
  }

  /** The alarm goes on with the runs that one call cannot count. */
  #count(request: CountsRequest): CountsReport {
    if (!this.#hasTables) return { definitions: [], isPartial: false }
    const report = this.#host.transact(() => reportCounts(this.#host, this.#rows.groups, request, this.#platform.now()))
    // A report on some definitions cannot say that all are counted.
    const counting = report.isPartial || (request.definitions && this.#state.counting) || undefined
    if (counting !== this.#state.counting) this.#update({ counting })
    this.called()
    return report
  }

  #find(query: Query): Found {
    if (!this.#hasTables) return { rows: [] }
    const { groups, blocks, labels } = this.#rows
    return findRuns(this.#host, { groups, blocks, labels: this.#state.indexing ? undefined : labels }, query)
  }

  #indexSome(): void {
    const { indexing } = this.#state
    if (!indexing) return
    const query = { project: '', below: indexing.below, limit: INDEXED_AT_ONCE }
    const { rows, reached } = this.#find(query)
    this.#rows.labels.putAll(
      rows.map(({ run }) => run),
      this.#platform.now(),
    )
    this.#update({ indexing: reached === undefined ? undefined : { below: reached } })
    this.called()
  }

  /** Returns when the user of the last run was erased, if that missed the run. */
  #write(summaries: Summary[]): number | null {
    const host = this.#host
    const now = this.#platform.now()
    this.#makeTables()
    let { dueAt, endedAt } = this.#state.visit
    let missedAt: number | null = null
    for (const summary of summaries) {
      const { run, erases } = summary
      this.#alerts.note(summary)
      if (erases) {
        this.#rows.delete(keyOfRun(run), now, run)
        dueAt = earlier(dueAt, buryRun(host, run, now))
        continue
      }
      const { written, missedErasureAt } = this.#rows.put(summary, now)
      missedAt = missedErasureAt
      if (!written) continue
      dueAt = earlier(dueAt, written.dueAt)
      if (run.depth === 0 && run.ended_at !== undefined) endedAt = earlier(endedAt, Date.parse(run.ended_at))
    }
    this.#moveVisit({ dueAt, endedAt }, false)
    if (this.#state.handedOver && !this.#isSealed && host.sizeBytes() >= SEAL_BYTES)
      this.#update({ sealedAt: now + SEAL_AHEAD_MS })
    return missedAt
  }

  #moveVisit({ dueAt, endedAt }: VisitTimes, visitConfirmed: boolean): void {
    const { visit } = this.#state
    if (dueAt === visit.dueAt && endedAt === visit.endedAt) return
    this.#update({ visit: { sequence: visit.sequence + 1, dueAt, endedAt }, visitConfirmed })
  }

  #update(changes: Partial<State>): void {
    this.#state = { ...this.#state, ...changes }
    if (this.#hasTables) this.#host.keyed.put(STATE, records.encode(this.#state))
  }
}
