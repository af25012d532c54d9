import type { Records } from './records.ts'
import type { Ref, Values } from './values.ts'

const PAGE_ITEMS = 256

/**
 * A list that only grows. Its last few items are records; the rest are sealed into stored pages, so a list of
 * 100,000 adds 400 small records to the state and a push costs the same at any length.
 */
export class Trail<Item> {
  readonly #records: Records<unknown>
  readonly #values: Values
  readonly #name: string

  constructor(records: Records<unknown>, values: Values, name: string) {
    this.#records = records
    this.#values = values
    this.#name = name
  }

  get length(): number {
    return (this.#records.get(this.#name) as number | undefined) ?? 0
  }

  push(item: Item): void {
    const position = this.length
    this.#records.set(`${this.#name}#${position}`, item)
    this.#records.set(this.#name, position + 1)
    if ((position + 1) % PAGE_ITEMS === 0) this.seal()
  }

  /** Moves the last page out of the state. Nothing may be pushed onto a page that was sealed short. */
  seal(): void {
    const page = Math.floor((this.length - 1) / PAGE_ITEMS)
    if (this.length === 0 || this.#records.get(`${this.#name}@${page}`)) return
    const items: unknown[] = []
    for (let position = page * PAGE_ITEMS; position < this.length; position++) {
      items.push(this.#records.get(`${this.#name}#${position}`))
      this.#records.delete(`${this.#name}#${position}`)
    }
    this.#records.set(`${this.#name}@${page}`, this.#values.put(items))
  }

  at(position: number): Item | undefined {
    const page = this.#records.get(`${this.#name}@${Math.floor(position / PAGE_ITEMS)}`) as Ref<Item[]> | undefined
    if (page) return this.#values.get(page)[position % PAGE_ITEMS]
    return this.#records.get(`${this.#name}#${position}`) as Item | undefined
  }

  *[Symbol.iterator](): Generator<Item> {
    for (let position = 0; position < this.length; position++) yield this.at(position) as Item
  }
}
