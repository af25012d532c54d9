/** Keys and ranges for ordered tables. */
import type { Host, Range, Table } from './ports.ts'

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

export function hasRows(table: Table<string>, prefix: string): boolean {
  return table.scan({ ...under(prefix), limit: 1 }).length > 0
}

/** For an object whose keyed rows account for all that it holds. An empty database is billed until it is destroyed. */
export async function destroyIfEmpty(host: Host): Promise<void> {
  if (!hasRows(host.keyed, '')) await host.destroy()
}
