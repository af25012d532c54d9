/** The runs of one project on one shard. It calls no other object and has no alarm. */
import { TOMBSTONE_MS } from '../../../common/limits.ts'
import type { Host, Platform } from '../../platform/ports.ts'
import type {
  DueRuns,
  DueRunsRequest,
  Filed,
  Found,
  FromVolume,
  Handover,
  NextVisit,
  ProjectCatalogCalls,
  Query,
  RunKey,
  Stored,
  Summary,
} from '../calls.ts'
import { keyOfRun } from '../queries.ts'
import { records } from '../records.ts'
import { earlier, endedRoots, forgetTombstones, overdueRuns, type VisitTimes, visitTimes } from './due.ts'
import { findRuns, oldestLive } from './search.ts'
import { createTables, deleteRun, eraseRun, putRun } from './tables.ts'

/** Runs that began earlier still update their rows, so a volume is sealed well short of an object's 10 GB. */
export const SEAL_BYTES = 8_000_000_000
/** A seal lies this far ahead, so that no run which is already stored is past it by another machine's clock. */
const SEAL_AHEAD_MS = 60_000
const STATE = 'state'

/** Stored only once the tables exist. */
interface State {
  handedOver: boolean
  sealedAt?: number
  visit: NextVisit
  /** The shard's directory has `visit`, or earlier times. */
  visitConfirmed: boolean
}

const EMPTY: State = { handedOver: false, visit: { sequence: 0, dueAt: null, endedAt: null }, visitConfirmed: false }

export class ProjectCatalog implements ProjectCatalogCalls {
  readonly #host: Host
  readonly #platform: Platform
  #state: State
  /** Only a write makes them, so a list of a mistyped project leaves no billed storage. */
  #hasTables: boolean

  constructor(host: Host, platform: Platform) {
    const state = records.read<State>(host.keyed.get(STATE))
    this.#host = host
    this.#platform = platform
    this.#state = state ?? EMPTY
    this.#hasTables = state !== undefined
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
    const summaries = isWanted ? [...copied, summary] : copied
    if (summaries.length > 0) this.#host.transact(() => this.#write(summaries))
    if (!serves) return null
    const { visit, visitConfirmed } = this.#state
    return { sealedAt: this.#state.sealedAt, unconfirmed: visitConfirmed || !this.#hasTables ? undefined : visit }
  }

  confirmVisit({ sequence }: { sequence: number }): void {
    if (sequence === this.#state.visit.sequence && !this.#state.visitConfirmed) this.#update({ visitConfirmed: true })
  }

  list({ query, handover }: { query: Query; handover?: Handover }): FromVolume<Found> | null {
    if (!this.#serves(handover)) return null
    return { ...(this.#hasTables ? findRuns(this.#host, query) : { rows: [] }), sealed: this.#isSealed }
  }

  firstLive({ handover }: { handover?: Handover }): FromVolume<{ began?: number }> | null {
    if (!this.#serves(handover)) return null
    return { began: this.#hasTables ? oldestLive(this.#host) : undefined, sealed: this.#isSealed }
  }

  dueRuns({ endedBy, overdueAfter, expiredAfter, limit }: DueRunsRequest): DueRuns {
    const host = this.#host
    const now = this.#platform.now()
    const overdue = overdueRuns(host, now, overdueAfter, limit)
    const expired = endedBy === undefined ? [] : endedRoots(host, endedBy, expiredAfter, limit - overdue.length)
    if (overdue.length + expired.length > 0) return { overdue, expired }
    host.transact(() => {
      forgetTombstones(host, now)
      // These times are no earlier than the last, so the directory is safe whether or not it hears of them.
      this.#moveVisit(visitTimes(host), this.#state.visitConfirmed)
    })
    return { overdue, expired, nextVisit: this.#state.visit }
  }

  remove(key: RunKey): void {
    deleteRun(this.#host, key)
  }

  get #isSealed(): boolean {
    return this.#state.sealedAt !== undefined
  }

  /** Takes over the ShardCatalog's seal as well, so that each run stays in the volume that it had. */
  #serves(handover: Handover | undefined): boolean {
    if (handover?.complete && !this.#state.handedOver) this.#update({ handedOver: true, sealedAt: handover.sealedAt })
    return handover !== undefined || this.#state.handedOver
  }

  #write(summaries: Summary[]): void {
    const host = this.#host
    const now = this.#platform.now()
    if (!this.#hasTables) {
      createTables(host)
      this.#hasTables = true
      this.#update({})
    }
    let { dueAt, endedAt } = this.#state.visit
    for (const summary of summaries) {
      const { run, erases } = summary
      if (erases) {
        eraseRun(host, keyOfRun(run), now + TOMBSTONE_MS)
        dueAt = earlier(dueAt, now + TOMBSTONE_MS)
      } else if (putRun(host, summary)) {
        dueAt = earlier(dueAt, summary.dueAt)
        if (run.depth === 0 && run.ended_at !== undefined) endedAt = earlier(endedAt, Date.parse(run.ended_at))
      }
    }
    this.#moveVisit({ dueAt, endedAt }, false)
    if (this.#state.handedOver && !this.#isSealed && host.sizeBytes() >= SEAL_BYTES)
      this.#update({ sealedAt: now + SEAL_AHEAD_MS })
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
