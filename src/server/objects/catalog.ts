/** An index of runs, since objects cannot be listed: for lists, erasure by subject, retention and the repair sweep. */
import { fingerprint } from '../../definition/hash.ts'
import { TOMBSTONE_MS } from '../../definition/limits.ts'
import { CORRELATION_FIELDS, type Run, type RunFilter } from '../../protocol/runs.ts'
import { type Host, type Platform, sleep } from '../platform.ts'
import { decodeRecord, encodeRecord, readRecord } from './record.ts'
import { after, sortable, under, walk } from './rows.ts'

/** Runs that began earlier still update their rows, so a volume is sealed well short of an object's 10 GB. */
export const SEAL_BYTES = 8_000_000_000
/** Summaries that nobody waits for share a commit with those that arrive within this long. */
const GROUP_MS = 40
const ROWS_EXAMINED = 100_000
const ERRANDS_AT_ONCE = 200

export interface Filed {
  run: Run
  revision: number
  dueAt: number | null
  exact: boolean
}

export interface Summary extends Filed {
  urgent?: boolean
  erases?: boolean
}

export interface Query extends RunFilter {
  project: string
  rootsOnly?: boolean
  /** Only runs whose position is below this. */
  below?: string
  limit: number
}

export interface Found {
  /** Newest first. */
  rows: (Pick<Filed, 'run' | 'exact'> & { position: string })[]
  /** The search stopped at this position, with rows below it unread. */
  reached?: string
  sealed: boolean
}

/** In milliseconds, by project. */
export type Retention = [project: string, retentionMs: number][]

/** When the sweep should make sure that a schedule still has its alarm. */
export interface ScheduleCheck {
  project: string
  id: string
  at: number
}

export interface Errands {
  schedules: ScheduleCheck[]
  overdue: { runId: string; rowKey: string }[]
  expired: string[]
  /** Set if more runs are overdue. */
  overdueAfter?: string
  retention: Retention
  sealed: boolean
}

const RUNS = 'run/'
const DUE = 'due/'
const ERASED = 'erased/'
const FORGET = 'forget/'
const RETENTION = 'retention/'
const SCHEDULES = 'schedule/'
const SEALED_AT = 'sealed'
const FILTERS = ['status', 'definition_id', 'run_id', 'root_run_id'] as const

const runsOf = (project: string): string => `${RUNS}${project}/`
const rowKeyOf = (run: Run): string => `${runsOf(run.project)}${sortable(Date.parse(run.created_at))}/${run.run_id}`
const dueKeyOf = ({ dueAt, run }: Filed): string => `${DUE}${sortable(dueAt ?? 0)}/${run.run_id}`

const checkKeyOf = ({ project, id, at }: ScheduleCheck): string =>
  `${SCHEDULES}${sortable(at)}/${fingerprint(project, id)}`

export class Catalog {
  readonly #host: Host
  readonly #platform: Platform
  #sealedAt: number | undefined
  #pending: Summary[] = []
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

  search(query: Query): Found {
    this.#flush()
    const { keyed } = this.#host
    const prefix = runsOf(query.project)
    const bounds = [query.below, query.created_before && sortable(Date.parse(query.created_before)), '~']
    const to = prefix + bounds.filter(Boolean).sort()[0]
    const oldest = prefix + (query.created_after ? sortable(Date.parse(query.created_after) + 1) : '')
    const { containing, matches } = sieveOf(query)
    const edge =
      containing.length > 0
        ? keyed.scan({ from: oldest, to, reverse: true, skip: ROWS_EXAMINED, limit: 1 })[0]?.[0]
        : undefined
    const rows = keyed.scan({ from: edge ?? oldest, to, reverse: true, containing, limit: query.limit })
    return {
      rows: rows.flatMap(([key, text]) => {
        const { run, exact } = decodeRecord<Filed>(text)
        return matches(run) ? [{ run, exact, position: key.slice(prefix.length) }] : []
      }),
      reached: (rows[query.limit - 1]?.[0] ?? edge)?.slice(prefix.length),
      sealed: this.#sealedAt !== undefined,
    }
  }

  /** What the sweep has to do. The first volume of the first shard keeps the retention settings for all. */
  errands(request: { defaultRetentionMs?: number; retention?: Retention; overdueAfter?: string }): Errands {
    this.#flush()
    const { keyed } = this.#host
    const now = this.#platform.now()
    const retention = request.retention ?? this.retention()
    const due = keyed.scan({ from: request.overdueAfter ?? DUE, to: DUE + sortable(now + 1), limit: ERRANDS_AT_ONCE })
    const last = due[ERRANDS_AT_ONCE - 1]?.[0]
    const checks = keyed.scan({ from: SCHEDULES, to: SCHEDULES + sortable(now + 1), limit: ERRANDS_AT_ONCE })
    this.#forgetTombstones(now)
    return {
      schedules: checks.map(([, text]) => decodeRecord(text)),
      overdue: due.map(([key, text]) => ({ runId: key.slice(key.lastIndexOf('/') + 1), rowKey: decodeRecord(text) })),
      overdueAfter: last && after(last),
      expired: this.#expired(new Map(retention), request.defaultRetentionMs, now),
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

  /** For a row whose run no longer exists. */
  drop({ rowKey }: { rowKey: string }): void {
    this.#host.transact(() => this.#remove(rowKey))
  }

  retention(): Retention {
    return [...walk(this.#host.keyed, under(RETENTION))].map(([key, text]) => [
      key.slice(RETENTION.length),
      decodeRecord(text),
    ])
  }

  setRetention({ project, retentionMs }: { project: string; retentionMs: number | null }): void {
    if (retentionMs === null) this.#host.keyed.delete(RETENTION + project)
    else this.#host.keyed.put(RETENTION + project, encodeRecord(retentionMs))
  }

  #flush(): void {
    if (this.#pending.length === 0) return
    const summaries = this.#pending
    this.#pending = []
    this.#host.transact(() => {
      for (const summary of summaries) this.#store(summary)
      if (this.#sealedAt !== undefined || this.#host.sizeBytes() < SEAL_BYTES) return
      // A little ahead, so that no run which is already filed here lies past the seal by another machine's clock.
      this.#sealedAt = this.#platform.now() + 60_000
      this.#host.keyed.put(SEALED_AT, encodeRecord(this.#sealedAt))
    })
  }

  #store({ run, revision, dueAt, exact, erases }: Summary): void {
    const { keyed } = this.#host
    const rowKey = rowKeyOf(run)
    if (erases) {
      this.#remove(rowKey)
      keyed.put(ERASED + run.run_id, encodeRecord(Date.parse(run.created_at)))
      keyed.put(`${FORGET}${sortable(this.#platform.now() + TOMBSTONE_MS)}/${run.run_id}`, encodeRecord(run.run_id))
      return
    }
    const before = readRecord<Filed>(keyed.get(rowKey))
    const wasErased = (): boolean => readRecord<number>(keyed.get(ERASED + run.run_id)) === Date.parse(run.created_at)
    if (before ? before.revision >= revision : wasErased()) return
    const filed = { run, revision, dueAt, exact }
    keyed.put(rowKey, encodeRecord(filed))
    if ((before?.dueAt ?? null) === dueAt) return
    if (before && before.dueAt !== null) keyed.delete(dueKeyOf(before))
    if (dueAt !== null) keyed.put(dueKeyOf(filed), encodeRecord(rowKey))
  }

  #remove(rowKey: string): void {
    const filed = readRecord<Filed>(this.#host.keyed.get(rowKey))
    if (filed) this.#host.keyed.delete(dueKeyOf(filed))
    this.#host.keyed.delete(rowKey)
  }

  #forgetTombstones(now: number): void {
    const { keyed } = this.#host
    const rows = keyed.scan({ from: FORGET, to: FORGET + sortable(now), limit: 50 * ERRANDS_AT_ONCE })
    if (rows.length === 0) return
    this.#host.transact(() => {
      for (const [key, text] of rows)
        for (const stale of [key, ERASED + decodeRecord<string>(text)]) keyed.delete(stale)
    })
  }

  #expired(retention: Map<string, number>, defaultMs: number | undefined, now: number): string[] {
    const expired: string[] = []
    for (const project of defaultMs === undefined ? retention.keys() : this.#projects()) {
      const cutoff = now - (retention.get(project) ?? defaultMs ?? Infinity)
      const range = {
        from: runsOf(project),
        to: runsOf(project) + sortable(cutoff + 1),
        containing: ['"depth":0,', '"ended_at"'],
      }
      for (const [, text] of walk(this.#host.keyed, range)) {
        const { run } = decodeRecord<Filed>(text)
        if (Date.parse(run.ended_at ?? '') <= cutoff && expired.push(run.run_id) === ERRANDS_AT_ONCE) return expired
      }
    }
    return expired
  }

  *#projects(): Generator<string> {
    for (let range = under(RUNS); ; ) {
      const project = this.#host.keyed.scan({ ...range, limit: 1 })[0]?.[0].split('/')[1]
      if (project === undefined) return
      yield project
      range = { ...range, from: under(runsOf(project)).to }
    }
  }
}

/** SQLite sifts rows by their text, which is quick; `matches` then makes sure. */
function sieveOf(query: Query): { containing: string[]; matches(run: Run): boolean } {
  const wanted: [name: string, value: unknown, read: (run: Run) => unknown][] = []
  for (const name of FILTERS) wanted.push([name, query[name], (run) => run[name]])
  for (const name of CORRELATION_FIELDS) wanted.push([name, query[name], (run) => run.correlation[name]])
  if (query.rootsOnly) wanted.push(['depth', 0, (run) => run.depth])
  const tests = wanted.filter(([, value]) => value !== undefined)
  return {
    containing: tests.map(([name, value]) => `"${name}":${JSON.stringify(value)}`),
    matches: (run) => tests.every(([, value, read]) => read(run) === value),
  }
}
