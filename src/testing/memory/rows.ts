import { Buffer } from 'node:buffer'
import type { Range } from '../../server/platform/ports.ts'

const MAX_PAGE_KEYS = 512

/** The first index at which `reached` holds, given that it then holds to the end. */
function firstWhere<Item>(items: Item[], reached: (item: Item) => boolean): number {
  let [low, high] = [0, items.length]
  while (low < high) {
    const middle = (low + high) >> 1
    if (reached(items[middle] as Item)) high = middle
    else low = middle + 1
  }
  return low
}

/** Rows in key order. Keys are kept in short pages, so that a write costs the same in a table of any size. */
export class OrderedRows<Key extends string | number> {
  readonly #values = new Map<Key, string>()
  readonly #pages: Key[][] = []
  #bytes = 0

  get size(): number {
    return this.#values.size
  }

  get bytes(): number {
    return this.#bytes
  }

  get(key: Key): string | undefined {
    return this.#values.get(key)
  }

  /** `undefined` deletes the row. */
  set(key: Key, value: string | undefined): void {
    const before = this.#values.get(key)
    if (before === undefined && value !== undefined) this.#insertKey(key)
    if (before !== undefined && value === undefined) this.#removeKey(key)
    if (value === undefined) this.#values.delete(key)
    else this.#values.set(key, value)
    this.#bytes += Buffer.byteLength(value ?? '') - Buffer.byteLength(before ?? '')
  }

  scan({ from, to, limit, reverse = false, skip = 0, containing = [] }: Range<Key>): [Key, string][] {
    const rows: [Key, string][] = []
    let toSkip = skip
    for (const key of reverse ? this.#keysBefore(to) : this.#keysFrom(from)) {
      if (rows.length >= limit || (from !== undefined && key < from) || (to !== undefined && key >= to)) break
      const value = this.#values.get(key) as string
      if (containing.every((text) => value.includes(text)) && toSkip-- <= 0) rows.push([key, value])
    }
    return rows
  }

  all(): [Key, string][] {
    return this.scan({ limit: this.size })
  }

  /** Where `key` is or would go. A key past all others goes at the end of the last page. */
  #locate(key: Key): { pageAt: number; keyAt: number } {
    const reaching = firstWhere(this.#pages, (page) => (page.at(-1) as Key) >= key)
    const pageAt = Math.max(0, Math.min(reaching, this.#pages.length - 1))
    return { pageAt, keyAt: firstWhere(this.#pages[pageAt] ?? [], (other) => other >= key) }
  }

  #insertKey(key: Key): void {
    const { pageAt, keyAt } = this.#locate(key)
    const page = this.#pages[pageAt] ?? []
    this.#pages[pageAt] = page
    page.splice(keyAt, 0, key)
    if (page.length > MAX_PAGE_KEYS) this.#pages.splice(pageAt + 1, 0, page.splice(MAX_PAGE_KEYS / 2))
  }

  #removeKey(key: Key): void {
    const { pageAt, keyAt } = this.#locate(key)
    this.#pages[pageAt]?.splice(keyAt, 1)
    if (this.#pages[pageAt]?.length === 0) this.#pages.splice(pageAt, 1)
  }

  *#keysFrom(from: Key | undefined): Generator<Key> {
    const { pageAt, keyAt } = from === undefined ? { pageAt: 0, keyAt: 0 } : this.#locate(from)
    for (let at = pageAt; at < this.#pages.length; at++) yield* this.#pages[at]?.slice(at === pageAt ? keyAt : 0) ?? []
  }

  *#keysBefore(to: Key | undefined): Generator<Key> {
    const { pageAt, keyAt } = to === undefined ? { pageAt: this.#pages.length - 1, keyAt: undefined } : this.#locate(to)
    for (let at = pageAt; at >= 0; at--)
      yield* this.#pages[at]?.slice(0, at === pageAt ? keyAt : undefined).reverse() ?? []
  }
}
