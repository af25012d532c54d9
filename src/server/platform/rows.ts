/** Keys and ranges for ordered tables, and text that is too long for one row. */
import type { Range, Table } from './ports.ts'

/** At three bytes each, well under a row's 2 MB. */
const CHUNK_CHARS = 600_000
const PAGE_ROWS = 200

/** Sorts as the number does. */
export function sortable(atMs: number): string {
  return String(Math.max(0, Math.floor(atMs))).padStart(15, '0')
}

/** Every key that begins with `prefix`. */
export function under(prefix: string): { from: string; to: string } {
  return { from: prefix, to: `${prefix}\x7f` }
}

/** The first key that sorts after `key`. */
export const after = (key: string): string => `${key} `

/** Walks a range upward a page at a time, so rows may be changed on the way. */
export function* walk(
  table: Table<string>,
  range: Omit<Range<string>, 'limit'>,
  pageRows = PAGE_ROWS,
): Generator<[string, string]> {
  for (let from = range.from; ; ) {
    const rows = table.scan({ ...range, from, limit: pageRows })
    yield* rows
    const last = rows[pageRows - 1]
    if (!last) return
    from = after(last[0])
  }
}

/** Never cuts a surrogate pair, whose halves would each be stored as U+FFFD. */
export function chunksOf(text: string): string[] {
  const chunks: string[] = []
  for (let start = 0; start < text.length; ) {
    const cut = start + CHUNK_CHARS
    const end = (text.codePointAt(cut - 1) ?? 0) > 0xffff ? cut - 1 : cut
    chunks.push(text.slice(start, end))
    start = end
  }
  return chunks
}
