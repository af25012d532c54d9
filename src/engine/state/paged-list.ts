import { expected } from '../../common/invariant.ts'
import type { RecordChanges, Records } from '../../common/records.ts'
import type { Ref, Values } from './values.ts'

export const PAGE_ITEMS = 256

export interface ReadonlyList<Item> {
  readonly length: number
  at(position: number): Item | undefined
}

export function* itemsIn<Item>(list: ReadonlyList<Item>, from = 0): Generator<Item> {
  for (let position = from; position < list.length; position++) yield expected(list.at(position), `item ${position}`)
}

/** The list that `PagedList.detach` left in these pages. */
export function listOfPages<Item>(values: Values, pages: Ref<Item[]>[], length: number): ReadonlyList<Item> {
  const at = (position: number): Item | undefined => {
    const page = pages[Math.floor(position / PAGE_ITEMS)]
    return page && values.get(page)[position % PAGE_ITEMS]
  }
  return { length, at }
}

/** The records of a list with these items. */
export function recordsOfList(name: string, items: unknown[]): RecordChanges {
  return items.length === 0
    ? []
    : [[name, items.length], ...items.map((item, position): RecordChanges[number] => [`${name}#${position}`, item])]
}

/**
 * A list that only grows. Its last few items are records; the rest are sealed into stored pages, so a list of
 * 100,000 adds 400 small records to the state and a push costs the same at any length.
 */
export class PagedList<Item> implements ReadonlyList<Item> {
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
    if ((position + 1) % PAGE_ITEMS !== 0) return
    const page = Math.floor(position / PAGE_ITEMS)
    this.#records.set(`${this.#name}@${page}`, this.#seal(page))
  }

  at(position: number): Item | undefined {
    const page = this.#page(Math.floor(position / PAGE_ITEMS))
    if (page) return this.#values.get(page)[position % PAGE_ITEMS]
    return this.#records.get(`${this.#name}#${position}`) as Item | undefined
  }

  /** Lets go of the page that ends before `position`. Called at each push, it keeps the state to the latest items. */
  forgetPageBefore(position: number): void {
    const name = `${this.#name}@${Math.floor(position / PAGE_ITEMS) - 1}`
    if (this.#records.get(name)) this.#records.delete(name)
  }

  /** Takes the whole list out of the state. */
  detach(): Ref<Item[]>[] {
    const pages = Array.from(
      { length: Math.ceil(this.length / PAGE_ITEMS) },
      (_, page) => this.#page(page) ?? this.#seal(page),
    )
    for (const page of pages.keys()) this.#records.delete(`${this.#name}@${page}`)
    this.#records.delete(this.#name)
    return pages
  }

  [Symbol.iterator](): Generator<Item> {
    return itemsIn(this)
  }

  #page(page: number): Ref<Item[]> | undefined {
    return this.#records.get(`${this.#name}@${page}`) as Ref<Item[]> | undefined
  }

  #seal(page: number): Ref<Item[]> {
    const items: Item[] = []
    for (let position = page * PAGE_ITEMS; position < Math.min(this.length, (page + 1) * PAGE_ITEMS); position++) {
      items.push(this.#records.get(`${this.#name}#${position}`) as Item)
      this.#records.delete(`${this.#name}#${position}`)
    }
    return this.#values.put(items)
  }
}
