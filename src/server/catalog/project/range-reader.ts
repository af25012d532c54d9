import TinyQueue from 'tinyqueue'
import type { Run } from '../../../wire/runs.ts'
import type { Host, SqlValue } from '../../platform/ports.ts'
import { after } from '../../platform/rows.ts'
import type { Found, Query, RunKey } from '../calls.ts'
import { type Filter, filterOf, isOldestFirst, MAX_ROWS_EXAMINED, orderOf, positionOf, type Span } from '../queries.ts'

const MAX_ROWS_AT_ONCE = 5_000
/** After a read with no match, the next examines this many times the rows so far. */
const GROWTH_AFTER_MISS = 8

/** Rows that SQLite can give in order of age with no sorting. */
export interface Range {
  /** What follows FROM, ending in a WHERE clause. */
  rows: string
  values: SqlValue[]
  /** The position of its newest row, if that is known. */
  newest?: string
}

/** One page of the matches that the ranges hold within the span, and about how many rows it took. */
export function mergeRanges(host: Host, ranges: Range[], query: Query, span: Span): { found: Found; examined: number } {
  const filter = filterOf(query)
  const order = orderOf(query)
  const readers = ranges.map((range) => new RangeReader(host, range, filter, span, isOldestFirst(query)))
  const queue = new TinyQueue(readers, (a, b) => order(a.next, b.next))
  const rows: Found['rows'] = []
  let examined = 0
  for (let reader = queue.pop(); reader; reader = queue.pop()) {
    const row = reader.take()
    if (row && rows.push(row) === query.limit) return { found: { rows, reached: row.position }, examined }
    if (!row) {
      if (reader.hasEnded) continue
      if (examined >= MAX_ROWS_EXAMINED && reader.reached) return { found: { rows, reached: reader.reached }, examined }
      examined += reader.read()
    }
    queue.push(reader)
  }
  return { found: { rows }, examined }
}

/** Gives the runs of a range that pass a filter, in order. */
class RangeReader {
  readonly #host: Host
  readonly #range: Range
  readonly #filter: Filter
  readonly #isOldestFirst: boolean
  #unread: Span
  /** Reversed, so that the next is the last. */
  #matches: Found['rows'] = []
  #examined = 0
  #size = 1
  /** Set by the first row that does not match. From then on SQLite passes over such rows, which is quicker. */
  #skips = false
  /** The position of the last row that it has examined. */
  reached: string | undefined
  hasEnded: boolean

  constructor(host: Host, range: Range, filter: Filter, { from, to }: Span, isOldestFirst: boolean) {
    const { newest = to } = range
    this.#host = host
    this.#range = range
    this.#filter = filter
    this.#isOldestFirst = isOldestFirst
    this.#unread = { from, to: newest < to ? after(newest) : to }
    this.hasEnded = this.#unread.to <= from
  }

  /** No run that it has yet to give comes before this position. */
  get next(): string {
    return this.#matches.at(-1)?.position ?? this.#unread[this.#isOldestFirst ? 'from' : 'to']
  }

  /** The next of the runs that it has read. */
  take(): Found['rows'][number] | undefined {
    return this.#matches.pop()
  }

  /** Examines more rows the more it has, so that few are read in vain. Returns about how many. */
  read(): number {
    const size = this.#size
    const [edge] = this.#skips ? this.#select('NULL', this.#unread, [], 1, size - 1) : []
    const span = edge ? this.#splitAfter(edge.position).read : this.#unread
    const rows = this.#select('summary', span, this.#skips ? conditionsOf(this.#filter) : [], size)
    const last = this.#skips ? edge : rows[size - 1]
    this.#matches = rows
      .map(({ position, exact, summary }) => ({ position, exact: exact === 1, run: JSON.parse(summary) as Run }))
      .filter(this.#filter.matches)
      .reverse()
    this.#skips ||= this.#matches.length < rows.length
    this.#examined += size
    const growth = this.#matches.length === 0 ? GROWTH_AFTER_MISS : 1 / 4
    this.#size = Math.min(1 + Math.floor(this.#examined * growth), MAX_ROWS_AT_ONCE)
    this.hasEnded = !last
    if (!last) return rows.length
    this.reached = last.position
    this.#unread = this.#splitAfter(last.position).rest
    return size
  }

  #splitAfter(position: string): { read: Span; rest: Span } {
    const { from, to } = this.#unread
    return this.#isOldestFirst
      ? { read: { from, to: after(position) }, rest: { from: after(position), to } }
      : { read: { from: position, to }, rest: { from, to: position } }
  }

  #select(summary: 'summary' | 'NULL', { from, to }: Span, tests: Filter['conditions'], limit: number, offset = 0) {
    const direction = this.#isOldestFirst ? 'ASC' : 'DESC'
    const rows = this.#host.sql<RunKey & { exact: number; summary: string }>(
      `SELECT created_at AS createdAt, run_id AS runId, exact, ${summary} AS summary FROM ${this.#range.rows}
       AND (created_at, run_id) BETWEEN (?, ?) AND (?, ?) ${tests.map(([sql]) => `AND ${sql}`).join(' ')}
       ORDER BY created_at ${direction}, run_id ${direction} LIMIT ? OFFSET ?`,
      ...[...this.#range.values, ...columnsOf(from), ...columnsOf(justBelow(to))],
      ...[...tests.flatMap(([, ...values]) => values), limit, offset],
    )
    return rows.map((row) => ({ ...row, position: positionOf(row) }))
  }
}

const conditionsOf = ({ conditions, containing }: Filter): Filter['conditions'] => [
  ...conditions,
  ...containing.map((text): [string, string] => ['instr(summary, ?)', text]),
]

export function columnsOf(position: string): SqlValue[] {
  const [createdAt, runId = ''] = position.split('/')
  return [Number(createdAt), runId]
}

/** With `<` in its place, SQLite would read the row at the bound too, and each query would be billed a row more. */
function justBelow(position: string): string {
  if (position.endsWith('/')) return position
  return `${position.slice(0, -1)}${String.fromCharCode(position.charCodeAt(position.length - 1) - 1)}~`
}
