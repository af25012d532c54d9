/** A run's values: small ones inside their references, middling ones as lines of a row, and large ones in rows of their own. */
import { LRUCache } from 'lru-cache'
import { expected } from '../../../common/invariant.ts'
import { utf8Bytes } from '../../../common/json.ts'
import type { Location, Ref, Values } from '../../../engine/index.ts'
import { putLargeValue, readLargeValue } from '../../platform/large-values.ts'
import { type Platform, perIsolate, type Table } from '../../platform/ports.ts'

const INLINE_CHARS = 120
const LINE_CHARS = 64_000
const ROW_OF_LINES_CHARS = 350_000
const MIB = 1024 * 1024

// Shared by all the runs of an isolate, because so is its memory.
const parsedValues = perIsolate(() => new LRUCache<string, { value: unknown }>({ maxSize: 13 * MIB }))
const splitRows = perIsolate(() => new LRUCache<string, string[]>({ maxSize: 3 * MIB }))
/** Keeps each instance's cache entries apart: one that was reset may have cached what it never stored. */
let instances = 0

export class ValueStore implements Values {
  parsedBytes = 0
  storedBytes = 0
  /** How many rows below 0 are in use. */
  overflowRows = 0
  /** The row of the next commit. */
  commitRow = 1
  readonly #table: Table<number>
  readonly #platform: Platform
  readonly #instance = instances++
  /** Put, but not yet written. Line 0 of a commit's row is left for its header. */
  readonly #newLines = new Map<number, string[]>()
  readonly #newChunks = new Map<number, string>()
  #filling: { row: number; lines: string[]; chars: number } | undefined

  constructor(table: Table<number>, platform: Platform) {
    this.#table = table
    this.#platform = platform
  }

  put<Value>(value: Value): Ref<Value> {
    const text = JSON.stringify(value)
    if (text.length <= INLINE_CHARS) return { v: value }
    const location = text.length <= LINE_CHARS ? this.#putLine(text) : this.putText(text)
    this.storedBytes += location.bytes
    return location
  }

  get<Value>(ref: Ref<Value>): Value {
    if ('v' in ref) return ref.v
    const key = `${this.#instance}:${ref.row}:${ref.line}`
    const cached = parsedValues(this.#platform).get(key)
    if (cached) return cached.value as Value
    this.parsedBytes += ref.bytes
    const value: Value = JSON.parse(this.textAt(ref))
    parsedValues(this.#platform).set(key, { value }, { size: ref.bytes + 200 })
    return value
  }

  /** In rows of its own. */
  putText(text: string): Location {
    const large = putLargeValue(
      { put: (row, chunk) => void this.#newChunks.set(row, chunk) },
      -(this.overflowRows + 1),
      text,
    )
    this.overflowRows += large.rows
    return { ...large, bytes: utf8Bytes(text) }
  }

  textAt({ row, line, rows = 0 }: Location): string {
    if (line !== undefined)
      return expected((this.#newLines.get(row) ?? this.#linesOf(row))[line], `line ${line} of row ${row}`)
    return readLargeValue({ get: (key) => this.#newChunks.get(key) ?? this.#table.get(key) }, { row, rows })
  }

  /** Writes the commit's row, with `header` as its first line, and all that was put since the last. Returns that row's length. */
  write(header: string): number {
    const own = [header, ...(this.#newLines.get(this.commitRow) ?? []).slice(1)].join('\n')
    for (const [row, chunk] of this.#newChunks) this.#table.put(row, chunk)
    for (const [row, lines] of this.#newLines) if (row < 0) this.#table.put(row, lines.join('\n'))
    this.#table.put(this.commitRow++, own)
    this.#newLines.clear()
    this.#newChunks.clear()
    this.#filling = undefined
    return own.length
  }

  #putLine(text: string): Location {
    if (!this.#filling) this.#filling = { row: this.commitRow, lines: [''], chars: 0 }
    else if (this.#filling.chars + text.length > ROW_OF_LINES_CHARS)
      this.#filling = { row: -++this.overflowRows, lines: [], chars: 0 }
    const { row, lines } = this.#filling
    this.#filling.chars += text.length
    this.#newLines.set(row, lines)
    return { row, line: lines.push(text) - 1, bytes: utf8Bytes(text) }
  }

  #linesOf(row: number): string[] {
    const key = `${this.#instance}:${row}`
    const cached = splitRows(this.#platform).get(key)
    if (cached) return cached
    const text = expected(this.#table.get(row), `row ${row}`)
    const lines = text.split('\n')
    splitRows(this.#platform).set(key, lines, { size: text.length })
    return lines
  }
}
