/** `null` deletes. */
export type Changes = [key: string, record: unknown][]

/** A map that knows what changed since the last commit. Records are replaced, never edited. */
export class Records<Item> {
  readonly #items = new Map<string, Item>()
  readonly #changed = new Set<string>()
  readonly #observe: ((before: Item | undefined, after: Item | undefined) => void) | undefined

  constructor(observe?: (before: Item | undefined, after: Item | undefined) => void) {
    this.#observe = observe
  }

  get size(): number {
    return this.#items.size
  }

  get hasChanges(): boolean {
    return this.#changed.size > 0
  }

  get(key: string): Item | undefined {
    return this.#items.get(key)
  }

  values(): MapIterator<Item> {
    return this.#items.values()
  }

  entries(): MapIterator<[string, Item]> {
    return this.#items.entries()
  }

  set(key: string, item: Item): void {
    this.#observe?.(this.#items.get(key), item)
    this.#items.set(key, item)
    this.#changed.add(key)
  }

  delete(key: string): void {
    const before = this.#items.get(key)
    if (before === undefined) return
    this.#observe?.(before, undefined)
    this.#items.delete(key)
    this.#changed.add(key)
  }

  /** What a commit stores: the changes, or every record for a snapshot. */
  flush(whole: boolean): Changes {
    const changes: Changes = whole ? [...this.#items] : [...this.#changed].map((key) => [key, this.get(key) ?? null])
    this.#changed.clear()
    return changes
  }

  replay(changes: Changes): void {
    for (const [key, record] of changes) {
      if (record === null) this.delete(key)
      else this.set(key, record as Item)
    }
    this.#changed.clear()
  }
}
