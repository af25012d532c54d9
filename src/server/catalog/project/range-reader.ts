import type { Run } from '../../../wire/runs.ts'
import type { Host, SqlValue } from '../../platform/ports.ts'
import { after } from '../../platform/rows.ts'
import type { Found, RunKey } from '../calls.ts'
import { type Filter, positionOf } from '../queries.ts'

const MAX_ROWS_AT_ONCE = 5_000
const NEWEST_FIRST = 'ORDER BY created_at DESC, run_id DESC'

/** Rows that SQLite can give newest first with no sorting. */
export interface Range {
  /** What follows FROM, ending in a WHERE clause. */
  rows: string
  values: SqlValue[]
  /** The position of its newest row, if that is known. */
  newest?: string
}

/** Gives the runs of a range that pass a filter, newest first, from the positions `from` up to but not including `to`. */
export class RangeReader {
  readonly #host: Host
  readonly #range: Range
  readonly #filter: Filter
  readonly #from: string
  /** Rows from here up have been read. */
  #to: string
  /** Oldest first, so that the next is the last. */
  #matches: Found['rows'] = []
  #examined = 0
  /** Set by the first row that does not match. From then on SQLite passes over such rows, which is quicker. */
  #skips = false
  hasEnded = false

  constructor(host: Host, range: Range, filter: Filter, from: string, to: string) {
    const { newest = to } = range
    this.#host = host
    this.#range = range
    this.#filter = filter
    this.#from = from
    this.#to = newest < to ? after(newest) : to
  }

  /** No run that it has yet to give is above this position. */
  get next(): string {
    return this.#matches.at(-1)?.position ?? this.#to
  }

  get hasRead(): boolean {
    return this.#examined > 0
  }

  /** The next of the runs that it has read. */
  take(): Found['rows'][number] | undefined {
    return this.#matches.pop()
  }

  /** Examines more rows the more it has, so that few are read in vain. Returns about how many. */
  read(): number {
    const size = Math.min(1 + Math.floor(this.#examined / 4), MAX_ROWS_AT_ONCE)
    const [edge] = this.#skips ? this.#select('NULL', this.#from, [], 1, size - 1) : []
    const rows = this.#select('summary', edge?.position ?? this.#from, this.#skips ? this.#filter.containing : [], size)
    const last = this.#skips ? edge : rows[size - 1]
    this.#matches = rows
      .map(({ position, exact, summary }) => ({ position, exact: exact === 1, run: JSON.parse(summary) as Run }))
      .filter(({ run }) => this.#filter.matches(run))
      .reverse()
    this.#skips ||= this.#matches.length < rows.length
    this.#examined += size
    this.#to = last?.position ?? this.#from
    this.hasEnded = !last
    return last ? size : rows.length
  }

  #select(summary: 'summary' | 'NULL', from: string, containing: string[], limit: number, offset = 0) {
    const rows = this.#host.sql<RunKey & { exact: number; summary: string }>(
      `SELECT created_at AS createdAt, run_id AS runId, exact, ${summary} AS summary FROM ${this.#range.rows}
       AND (created_at, run_id) BETWEEN (?, ?) AND (?, ?) ${'AND instr(summary, ?) '.repeat(containing.length)}
       ${NEWEST_FIRST} LIMIT ? OFFSET ?`,
      ...[...this.#range.values, ...columnsOf(from), ...columnsOf(justBelow(this.#to)), ...containing, limit, offset],
    )
    return rows.map((row) => ({ ...row, position: positionOf(row) }))
  }
}

export function columnsOf(position: string): SqlValue[] {
  const [createdAt, runId = ''] = position.split('/')
  return [Number(createdAt), runId]
}

/** With `<` in its place, SQLite would read the row at the bound too, and each query would be billed a row more. */
function justBelow(position: string): string {
  if (position.endsWith('/')) return position
  return `${position.slice(0, -1)}${String.fromCharCode(position.charCodeAt(position.length - 1) - 1)}~`
}
