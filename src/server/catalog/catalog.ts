/** An index of runs, since objects cannot be listed: for lists, erasure by subject, retention and the repair sweep. */
import { fingerprint } from '../../common/hash.ts'
import { type Host, type Platform, sleep } from '../platform/ports.ts'
import { decodeRecord, encodeRecord, readRecord } from '../platform/record.ts'
import { sortable } from '../platform/rows.ts'
import { expiredRoots, type Retention, readRetention, writeRetention } from './retention.ts'
import { type Found, findRuns, type Query } from './search.ts'
import { forgetSending, noteSending, type Sending, sendingsOf } from './senders.ts'
import {
  forgetTombstones,
  type Overdue,
  oldestLive,
  overdueRuns,
  removeSummary,
  type Summary,
  storeSummary,
} from './summaries.ts'

/** Runs that began earlier still update their rows, so a volume is sealed well short of an object's 10 GB. */
export const SEAL_BYTES = 8_000_000_000
/** Summaries that nobody waits for share a commit with those that arrive within this long. */
const GROUP_MS = 40
const ERRANDS_AT_ONCE = 200
/** Finding it may read every row, and it is asked about events that are a month old. */
const OLDEST_LIVE_KEPT_MS = 3_600_000
const SCHEDULES = 'schedule/'
const SEALED_AT = 'sealed'

/** When the sweep should make sure that a schedule still has its alarm. */
export interface ScheduleCheck {
  project: string
  id: string
  at: number
}

export interface Errands extends Overdue {
  schedules: ScheduleCheck[]
  expired: string[]
  retention: Retention
  sealed: boolean
}

const checkKeyOf = ({ project, id, at }: ScheduleCheck): string =>
  `${SCHEDULES}${sortable(at)}/${fingerprint(project, id)}`

export class Catalog {
  readonly #host: Host
  readonly #platform: Platform
  #sealedAt: number | undefined
  #pending: Summary[] = []
  readonly #oldestLive = new Map<string | undefined, { at: number; began?: number }>()
  #grouped: Promise<void> | undefined

  constructor(host: Host, platform: Platform) {
    this.#host = host
    this.#platform = platform
    this.#sealedAt = readRecord(host.keyed.get(SEALED_AT))
  }

  /** A run that began after `sealedAt` was not filed: it belongs to the next volume. */
  async file(summary: Summary): Promise<{ sealedAt?: number }> {
    const sealedAt = this.#sealedAt
    if (Date.parse(summary.run.created_at) > (sealedAt ?? Infinity)) return { sealedAt }
    this.#pending.push(summary)
    if (summary.urgent || summary.erases) this.#flush()
    else {
      this.#grouped ??= sleep(this.#platform, GROUP_MS).then(() => {
        this.#grouped = undefined
        this.#flush()
      })
      await this.#grouped
    }
    return { sealedAt }
  }

  search(query: Query): Found & { sealed: boolean } {
    this.#flush()
    return { ...findRuns(this.#host.keyed, query), sealed: this.#sealedAt !== undefined }
  }

  /** What the sweep has to do. The first volume of the first shard keeps the retention settings for all. */
  errands(request: { defaultRetentionMs?: number; retention?: Retention; overdueAfter?: string }): Errands {
    this.#flush()
    const { keyed } = this.#host
    const now = this.#platform.now()
    const retention = request.retention ?? this.retention()
    const checks = keyed.scan({ from: SCHEDULES, to: SCHEDULES + sortable(now + 1), limit: ERRANDS_AT_ONCE })
    const expired: string[] = []
    for (const runId of expiredRoots(keyed, retention, request.defaultRetentionMs, now)) {
      if (expired.push(runId) === ERRANDS_AT_ONCE) break
    }
    this.#host.transact(() => forgetTombstones(keyed, now))
    return {
      ...overdueRuns(keyed, now, request.overdueAfter, ERRANDS_AT_ONCE),
      schedules: checks.map(([, text]) => decodeRecord(text)),
      expired,
      retention,
      sealed: this.#sealedAt !== undefined,
    }
  }

  /** Checks for the same time share a row, so a schedule that is put again and again still ends up with one. */
  planChecks({ done = [], next }: { done?: ScheduleCheck[]; next: ScheduleCheck[] }): void {
    this.#host.transact(() => {
      for (const check of done) this.#host.keyed.delete(checkKeyOf(check))
      for (const check of next) this.#host.keyed.put(checkKeyOf(check), encodeRecord(check))
    })
  }

  oldestLive({ project }: { project?: string }): { began?: number; sealed: boolean } {
    this.#flush()
    const now = this.#platform.now()
    const known = this.#oldestLive.get(project)
    const answer =
      known && now - known.at < OLDEST_LIVE_KEPT_MS ? known : { at: now, began: oldestLive(this.#host.keyed, project) }
    this.#oldestLive.set(project, answer)
    return { began: answer.began, sealed: this.#sealedAt !== undefined }
  }

  /** The first volume of the first shard keeps all sendings. */
  noteSending(sending: Sending): void {
    noteSending(this.#host.keyed, sending)
  }

  sendingsOf({ user }: { user: string }): Sending[] {
    return sendingsOf(this.#host.keyed, user, ERRANDS_AT_ONCE)
  }

  forgetSendings(sendings: Sending[]): void {
    this.#host.transact(() => {
      for (const sending of sendings) forgetSending(this.#host.keyed, sending)
    })
  }

  /** For a row whose run no longer exists. */
  drop({ rowKey }: { rowKey: string }): void {
    this.#host.transact(() => removeSummary(this.#host.keyed, rowKey))
  }

  retention(): Retention {
    return readRetention(this.#host.keyed)
  }

  setRetention({ project, retentionMs }: { project: string; retentionMs: number | null }): void {
    writeRetention(this.#host.keyed, project, retentionMs)
  }

  #flush(): void {
    if (this.#pending.length === 0) return
    const summaries = this.#pending
    this.#pending = []
    this.#host.transact(() => {
      for (const summary of summaries) storeSummary(this.#host.keyed, summary, this.#platform.now())
      if (this.#sealedAt !== undefined || this.#host.sizeBytes() < SEAL_BYTES) return
      // A little ahead, so that no run which is already filed here lies past the seal by another machine's clock.
      this.#sealedAt = this.#platform.now() + 60_000
      this.#host.keyed.put(SEALED_AT, encodeRecord(this.#sealedAt))
    })
  }
}
