/** Concurrency slots, given out in arrival order. A slot is freed only once its run is known to have ended. */

import { invariant } from '../../common/invariant.ts'
import type { Platform, Table } from '../platform/ports.ts'
import { under } from '../platform/rows.ts'
import { runOf } from '../runs/client.ts'
import type { RunStatuses, SlotGrant } from './client.ts'
import { Line } from './line.ts'
import { records } from './records.ts'

const ADMITTED_AT_ONCE = 32
/** Runs confirm each other's grants. The alarm sees to any that is still unconfirmed after this long. */
export const BACKSTOP_MS = 3_000

interface Counts {
  max: number
  held: number
  arrivals: number
}

/** `ticket` is its place in line, until it holds a slot. */
type RunEntry = { ticket?: number }

const COUNTS = 'tally'
/** Given a slot when another run ended, and not yet told. */
const UNTOLD = 'untold/'
/** Given a slot on asking. The request may have been a stale one, from a run that has since ended. */
const UNCHECKED = 'unchecked/'

export class Slots {
  readonly #table: Table<string>
  readonly #platform: Platform
  readonly #line: Line<RunEntry>
  /** By the token of a grant, the run that was asked to tell its holder. */
  readonly #tellers = new Map<string, { runId: string | undefined; until: number }>()

  constructor(table: Table<string>, platform: Platform) {
    this.#table = table
    this.#platform = platform
    this.#line = new Line(table)
  }

  acquire(runId: string, max: number): boolean {
    const entry = this.#line.find(runId)
    if (entry) return entry.ticket === undefined
    const counts = { ...this.#counts(), max }
    const granted = counts.held < max && this.#line.front(1).length === 0
    if (granted) this.#grant(counts, runId, UNCHECKED)
    else this.#line.put(runId, { ticket: counts.arrivals++ })
    this.#promote(counts)
    return granted
  }

  update({ running, ended }: RunStatuses): void {
    const counts = this.#counts()
    for (const list of [UNTOLD, UNCHECKED]) {
      const confirmed = running.filter(
        ({ runId, token }) => records.read<SlotGrant>(this.#table.get(list + runId))?.token === token,
      )
      for (const runId of [...confirmed.map((grant) => grant.runId), ...ended]) this.#table.delete(list + runId)
    }
    for (const runId of ended) {
      const entry = this.#line.remove(runId)
      if (entry && entry.ticket === undefined) counts.held--
    }
    invariant(counts.held >= 0, 'a slot is freed only once')
    this.#promote(counts)
  }

  /** Leaves out the grants that another run is seeing to, or runs that end together would each tell every holder. */
  toTell(runId: string | undefined): SlotGrant[] {
    const now = this.#platform.now()
    for (const [token, teller] of this.#tellers) {
      if (teller.until <= now || teller.runId === runId) this.#tellers.delete(token)
    }
    const grants = this.#first<SlotGrant>(UNTOLD, ADMITTED_AT_ONCE + this.#tellers.size)
      .filter(({ token }) => !this.#tellers.has(token))
      .slice(0, ADMITTED_AT_ONCE)
    for (const { token } of grants) this.#tellers.set(token, { runId, until: now + BACKSTOP_MS })
    return grants
  }

  unchecked(): SlotGrant[] {
    return this.#first(UNCHECKED, ADMITTED_AT_ONCE)
  }

  unconfirmed(): SlotGrant[] {
    return [...this.#first<SlotGrant>(UNTOLD, ADMITTED_AT_ONCE), ...this.unchecked()]
  }

  #promote(counts: Counts): void {
    for (const runId of this.#line.front(Math.max(counts.max - counts.held, 0))) this.#grant(counts, runId, UNTOLD)
    if (counts.held === 0) this.#table.delete(COUNTS)
    else this.#table.put(COUNTS, records.encode(counts))
  }

  #grant(counts: Counts, runId: string, list: string): void {
    counts.held++
    this.#line.put(runId, {})
    const grant: SlotGrant = { runId, token: this.#platform.randomHex(6), at: this.#platform.now() }
    this.#table.put(list + runId, records.encode(grant))
  }

  #first<Item>(prefix: string, limit: number): Item[] {
    return this.#table.scan({ ...under(prefix), limit }).map(([, text]) => records.decode(text))
  }

  #counts(): Counts {
    return records.read(this.#table.get(COUNTS)) ?? { max: 1, held: 0, arrivals: 0 }
  }
}

/** Tells runs that they hold a slot, and learns which have ended. Throws if one does not answer. */
export async function admitAll(platform: Platform, grants: SlotGrant[]): Promise<RunStatuses> {
  const statuses: RunStatuses = { running: [], ended: [] }
  await Promise.all(
    grants.map(async (grant) => {
      if ((await runOf(platform, grant.runId).admit()) === 'running') statuses.running.push(grant)
      else statuses.ended.push(grant.runId)
    }),
  )
  return statuses
}
