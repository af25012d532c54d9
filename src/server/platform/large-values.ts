/** Text that may be too long for one row, kept in a run of numbered rows. */
import { expected } from '../../common/invariant.ts'
import type { Table } from './ports.ts'

/** At three bytes each, well under a row's 2 MB. */
const CHUNK_CHARS = 600_000

/** `rows` rows from `row` on, counting away from zero. */
export interface LargeValue {
  row: number
  rows: number
}

const keysOf = ({ row, rows }: LargeValue): number[] =>
  Array.from({ length: rows }, (_, index) => (row < 0 ? row - index : row + index))

export const mostRowsFor = (text: string): number => Math.ceil(text.length / (CHUNK_CHARS - 1))

export function putLargeValue(table: Pick<Table<number>, 'put'>, row: number, text: string): LargeValue {
  const chunks: string[] = []
  for (let start = 0; start < text.length; ) {
    const cut = start + CHUNK_CHARS
    // The halves of a surrogate pair would each be stored as U+FFFD.
    const end = (text.codePointAt(cut - 1) ?? 0) > 0xffff ? cut - 1 : cut
    chunks.push(text.slice(start, end))
    start = end
  }
  const value = { row, rows: chunks.length }
  for (const [index, key] of keysOf(value).entries()) table.put(key, expected(chunks[index], 'a chunk'))
  return value
}

export function readLargeValue(table: Pick<Table<number>, 'get'>, value: LargeValue): string {
  return keysOf(value)
    .map((key) => expected(table.get(key), `row ${key}`))
    .join('')
}

export function deleteLargeValue(table: Pick<Table<number>, 'delete'>, value: LargeValue): void {
  for (const key of keysOf(value)) table.delete(key)
}
