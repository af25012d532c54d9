import type { ApiKey, Hook, HookRequest } from '../../wire/operations.ts'
import type { Page } from '../../wire/runs.ts'
import type { Host, Platform } from '../platform/ports.ts'
import { ReadLeases } from '../platform/read-lease.ts'
import { decodeRecord, encodeRecord, readRecord } from '../platform/record.ts'
import { under } from '../platform/rows.ts'

const ENTRIES_PER_PAGE = 250
const UNUSABLE_PER_HOOK = 20

export type UnusableDelivery = NonNullable<Hook['unusable']>[number]

/** Definitions and schedules live in objects of their own, which cannot be listed, so only their ids are here. */
export interface Shelves {
  keys: { key: ApiKey; digest: string }
  hooks: { name: string; hook: Omit<HookRequest, 'project'> }
  /** By hook, and only for one that exists. Apart from it, so that a delivery does not load them. */
  unusable: { name: string; deliveries: UnusableDelivery[] }
  definitions: string
  schedules: string
}

export interface Place<Shelf extends keyof Shelves = keyof Shelves> {
  shelf: Shelf
  name: string
}

// Table keys are ASCII, and a name from a URL need not be.
const rowKey = ({ shelf, name }: Place): string => `${shelf}/${encodeURIComponent(name.toWellFormed())}`

/** What one project has: its keys and hooks, and the ids of its definitions and schedules. It calls no other object. */
export class Project {
  readonly #host: Host
  readonly #hookLeases: ReadLeases
  #hooksSettleAt = 0

  constructor(host: Host, platform: Platform) {
    this.#host = host
    this.#hookLeases = new ReadLeases(platform)
  }

  /** The caller may reuse a hook for `READ_LEASE_MS`. */
  get(place: Place): unknown {
    if (place.shelf === 'hooks') this.#hookLeases.grant()
    return readRecord(this.#host.keyed.get(rowKey(place)))
  }

  async put({ entry, ...place }: Place & { entry: unknown }): Promise<void> {
    const text = encodeRecord(entry)
    const before = this.#host.keyed.get(rowKey(place))
    if (before !== text) this.#host.transact(() => this.#host.keyed.put(rowKey(place), text))
    await this.#settle(place, before !== undefined)
  }

  /** Whether there was one. */
  async remove(place: Place): Promise<boolean> {
    const existed = this.#host.keyed.get(rowKey(place)) !== undefined
    if (existed) {
      this.#host.transact(() => {
        this.#host.keyed.delete(rowKey(place))
        if (place.shelf === 'hooks') this.#host.keyed.delete(rowKey({ ...place, shelf: 'unusable' }))
      })
    }
    await this.#settle(place, existed)
    return existed
  }

  /** A repeat replaces its earlier entry, so that one delivery cannot crowd out the others. */
  recordUnusable({ name, delivery }: { name: string; delivery: UnusableDelivery }): void {
    const { keyed } = this.#host
    if (keyed.get(rowKey({ shelf: 'hooks', name })) === undefined) return
    const key = rowKey({ shelf: 'unusable', name })
    const identify = ({ delivery_id, at, message }: UnusableDelivery): string => delivery_id ?? `${at} ${message}`
    const earlier = readRecord<Shelves['unusable']>(keyed.get(key))?.deliveries ?? []
    const others = earlier.filter((other) => identify(other) !== identify(delivery))
    const deliveries = [delivery, ...others].slice(0, UNUSABLE_PER_HOOK)
    this.#host.transact(() => keyed.put(key, encodeRecord({ name, deliveries })))
  }

  /** By name, beginning at `name`. */
  list(first: Place): { entries: unknown[]; page: Page } {
    const { shelf } = first
    const rows = this.#host.keyed.scan({ ...under(`${shelf}/`), from: rowKey(first), limit: ENTRIES_PER_PAGE + 1 })
    const [nextKey] = rows[ENTRIES_PER_PAGE] ?? []
    return {
      entries: rows.slice(0, ENTRIES_PER_PAGE).map(([, text]) => decodeRecord(text)),
      page: nextKey
        ? { has_more: true, next_cursor: decodeURIComponent(nextKey.slice(shelf.length + 1)) }
        : { has_more: false },
    }
  }

  /** Routers never keep a miss, so a write to an empty place waits only for a deletion that is still settling. */
  async #settle({ shelf }: Place, existed: boolean): Promise<void> {
    if (shelf !== 'hooks') return
    if (existed) this.#hooksSettleAt = this.#hookLeases.lapseAt
    await this.#hookLeases.outlast(this.#hooksSettleAt)
  }
}
