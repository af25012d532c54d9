const EMPTY: ReadonlySet<never> = new Set()

/** Sets by name, each in the order of insertion. A set that is empty is dropped. */
export class Groups<Item> {
  readonly #sets = new Map<string, Set<Item>>()

  get(name: string): ReadonlySet<Item> {
    return this.#sets.get(name) ?? EMPTY
  }

  values(): MapIterator<ReadonlySet<Item>> {
    return this.#sets.values()
  }

  entries(): MapIterator<[string, ReadonlySet<Item>]> {
    return this.#sets.entries()
  }

  /** Puts the item in that set, or takes it out. */
  toggle(name: string, item: Item, present: boolean): void {
    const set = this.#sets.get(name)
    if (present) this.#sets.set(name, (set ?? new Set<Item>()).add(item))
    else if (set?.delete(item) && set.size === 0) this.#sets.delete(name)
  }
}
