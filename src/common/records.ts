/** `null` deletes. */
export type RecordChanges = [key: string, record: unknown][]

type Observer<Item> = (key: string, before: Item | undefined, after: Item | undefined) => void

/** A map that knows what changed since the last commit. Records are replaced, never edited. */
export class Records<Item> {
  readonly #items = new Map<string, Item>()
  readonly #changed = new Set<string>()
  /** Made since the last commit, so that deleting one leaves nothing to store. */
  readonly #added = new Set<string>()
  readonly #observe: Observer<Item> | undefined

  constructor(observe?: Observer<Item>) {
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
    const before = this.#items.get(key)
    if (before === undefined && !this.#changed.has(key)) this.#added.add(key)
    this.#items.set(key, item)
    this.#changed.add(key)
    this.#observe?.(key, before, item)
  }

  delete(key: string): void {
    const before = this.#items.get(key)
    if (before === undefined) return
    this.#items.delete(key)
    if (this.#added.delete(key)) this.#changed.delete(key)
    else this.#changed.add(key)
    this.#observe?.(key, before, undefined)
  }

  /** The changes since the last call. */
  flush(): RecordChanges {
    const changes: RecordChanges = [...this.#changed].map((key) => [key, this.get(key) ?? null])
    this.#changed.clear()
    this.#added.clear()
    return changes
  }

  replay(changes: RecordChanges): void {
    for (const [key, record] of changes) {
      if (record === null) this.delete(key)
      else this.set(key, record as Item)
    }
    this.#changed.clear()
    this.#added.clear()
  }
}

/** Changes by table. */
export type Patch = Partial<Record<string, RecordChanges>>

type Tables = Record<string, Pick<Records<unknown>, 'hasChanges' | 'flush' | 'replay' | 'entries'>>

export function flushTables(tables: Tables): Patch {
  const patch: Patch = {}
  for (const name in tables) if (tables[name]?.hasChanges) patch[name] = tables[name].flush()
  return patch
}

/** A patch that makes these tables from nothing. */
export function snapshotTables(tables: Tables): Patch {
  const whole = Object.entries(tables).map(([name, table]) => [name, [...table.entries()]] as [string, RecordChanges])
  return Object.fromEntries(whole.filter(([, records]) => records.length > 0))
}

export function replayTables(tables: Tables, patch: Patch): void {
  for (const name in tables) if (patch[name]) tables[name]?.replay(patch[name])
}
