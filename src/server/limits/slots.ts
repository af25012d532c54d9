/** Concurrency slots, for runs or for their steps. A slot is freed only once its holder is known to be done with it. */

import { expected, invariant } from '../../common/invariant.ts'
import type { Host, Platform, Table } from '../platform/ports.ts'
import { hasRows, under } from '../platform/rows.ts'
import {
  type RunStatuses,
  type SlotGrant,
  type SlotHolder,
  type SlotPlace,
  type SlotRequest,
  slotIdOf,
} from './client.ts'
import { Line } from './line.ts'
import { records, SLOT_ORDER_FORMAT } from './records.ts'
import { ALL_LANES, afterTurn, inOrder, type LastTurns, laneOf, PLAIN_LANE } from './turns.ts'
import { WaitingDescendants } from './waiting-descendants.ts'

const ADMITTED_AT_ONCE = 32
const HOLDERS_LISTED = 10
const PLACES_COUNTED = 200
/** Runs confirm each other's grants. The alarm sees to any that is still unconfirmed after this long. */
export const BACKSTOP_MS = 3_000

interface Counts {
  max: number
  held: number
  arrivals: number
  /** Some of them. A freed slot is taken again before anyone waits, so the list is full by then. */
  holders: SlotHolder[]
  turns?: LastTurns
  /** Someone has waited in a way that code of format 1 would misread. */
  isOrdered?: boolean
}

/** A holder's is empty. A waiter has a `ticket`, which counts arrivals. */
type Entry = { ticket?: number; lane?: string } & Omit<SlotHolder, 'runId'> & Pick<SlotRequest, 'above'>

const COUNTS = 'tally'
/** Given a slot when another was freed, and not yet told. */
const UNTOLD = 'untold/'
/** Given a slot on asking. The request may have been a stale one, from a run that has since ended. */
const UNCHECKED = 'unchecked/'

export class Slots {
  readonly descendants: WaitingDescendants
  readonly #name: string
  readonly #table: Table<string>
  readonly #platform: Platform
  readonly #line: Line<Entry>
  /** By the token of a grant, the run that was asked to tell its holder. */
  readonly #tellers = new Map<string, { runId: string | undefined; until: number }>()

  constructor({ name, keyed }: Host, platform: Platform) {
    this.#name = name
    this.#table = keyed
    this.#platform = platform
    this.#line = new Line(keyed)
    this.descendants = new WaitingDescendants(keyed)
  }

  /** Frees slots and takes requests before it gives any out, so that a run's next step competes for the one it frees. */
  change({ running = [], ended = [], declined = [] }: Partial<RunStatuses>, requests: SlotRequest[] = []): void {
    const counts = this.counts()
    for (const grant of running) this.#confirm(grant)
    for (const id of [...ended, ...declined.filter((grant) => this.#confirm(grant)).map(slotIdOf)])
      this.#free(counts, id)
    invariant(counts.held >= 0, 'a slot is freed only once')
    for (const request of requests) this.#ask(counts, request)
    while (counts.held < counts.max && this.#promote(counts));
    if (counts.held === 0) this.#table.delete(COUNTS)
    else this.#table.put(COUNTS, records.encode(counts, counts.isOrdered ? SLOT_ORDER_FORMAT : undefined))
  }

  holds(id: string): boolean {
    const entry = this.#line.find(id)
    return entry !== undefined && entry.ticket === undefined
  }

  get hasWaiters(): boolean {
    return hasRows(this.#table, ALL_LANES)
  }

  /** Far back in the line, the place is judged by how many came before it. */
  placeOf(id: string): SlotPlace | undefined {
    const ticket = this.#line.find(id)?.ticket
    if (ticket === undefined) return undefined
    const { holders, turns = {} } = this.counts()
    let [place, oldest] = [1, ticket]
    for (const [key, text] of inOrder(this.#table, turns)) {
      if (records.decode(text) === id || place > PLACES_COUNTED) break
      oldest = Math.min(oldest, Number(key.slice(key.lastIndexOf('/') + 1)))
      place++
    }
    return {
      place: place > PLACES_COUNTED ? Math.max(place, ticket - oldest + 1) : place,
      holders: holders.filter((holder) => this.holds(slotIdOf(holder))),
    }
  }

  /** Leaves out the grants that another run is seeing to, or runs that end together would each tell every holder. */
  toTell(runId: string | undefined): SlotGrant[] {
    const now = this.#platform.now()
    for (const [token, teller] of this.#tellers) {
      if (teller.until <= now || teller.runId === runId) this.#tellers.delete(token)
    }
    const grants = this.#first(UNTOLD, ADMITTED_AT_ONCE + this.#tellers.size)
      .filter(({ token }) => !this.#tellers.has(token))
      .slice(0, ADMITTED_AT_ONCE)
    for (const { token } of grants) this.#tellers.set(token, { runId, until: now + BACKSTOP_MS })
    return grants
  }

  unchecked(): SlotGrant[] {
    return this.#first(UNCHECKED, ADMITTED_AT_ONCE)
  }

  unconfirmed(): SlotGrant[] {
    return [...this.#first(UNTOLD, ADMITTED_AT_ONCE), ...this.unchecked()]
  }

  counts(): Counts {
    const stored = records.read<Omit<Counts, 'holders'> & Partial<Counts>>(this.#table.get(COUNTS))
    if (!stored) return { max: 1, held: 0, arrivals: 0, holders: [] }
    // Counts of an older release have no list, and gain one with their next change.
    return {
      ...stored,
      holders: stored.holders ?? this.#line.withEmptyEntry(HOLDERS_LISTED).map((runId) => ({ runId })),
    }
  }

  #ask(counts: Counts, { max, priority = 0, fairness, above, ...holder }: SlotRequest): void {
    const id = slotIdOf(holder)
    if (this.#line.find(id)) {
      // A run that has declined its slot is asking again, and word of that may yet come.
      if (holder.request === undefined && this.#forgetGrant(id)) this.#noteGrant(holder, UNCHECKED)
      return
    }
    // A holder frees its slot only once its descendants have had theirs.
    const goesFirst = above?.some(({ gate }) => gate === this.#name) ?? false
    const lane = laneOf(priority, goesFirst, [holder.definitionId, fairness])
    counts.max = max
    if (counts.held < max && !this.hasWaiters) {
      this.#grant(counts, holder, lane, UNCHECKED)
      return
    }
    const { runId: _runId, ...rest } = holder
    const isPlain = lane === PLAIN_LANE
    this.#line.put(id, { ...rest, ticket: counts.arrivals++, lane: isPlain ? undefined : lane, above })
    this.descendants.add(id, above)
    if (above || !isPlain) counts.isOrdered = true
  }

  /** False if nobody waits. */
  #promote(counts: Counts): boolean {
    const id = records.read<string>(inOrder(this.#table, counts.turns ?? {}).next().value?.[1])
    if (id === undefined) return false
    const { lane = PLAIN_LANE, above, request, step, definitionId } = expected(this.#line.find(id), 'a waiter')
    const [runId = id] = id.split('/')
    this.descendants.remove(id, above)
    this.#grant(counts, { runId, request, step, definitionId }, lane, UNTOLD)
    return true
  }

  #grant(counts: Counts, holder: SlotHolder, lane: string, list: string): void {
    counts.held++
    counts.turns = afterTurn(counts.turns ?? {}, lane)
    if (counts.holders.length < HOLDERS_LISTED) counts.holders.push(holder)
    this.#line.put(slotIdOf(holder), {})
    this.#noteGrant(holder, list)
  }

  #free(counts: Counts, id: string): void {
    const entry = this.#line.remove(id)
    if (!entry) return
    this.descendants.remove(id, entry.above)
    if (entry.ticket !== undefined) return
    this.#forgetGrant(id)
    counts.held--
    counts.holders = counts.holders.filter((holder) => slotIdOf(holder) !== id)
  }

  #noteGrant({ runId, request }: SlotHolder, list: string): void {
    const grant: SlotGrant = { runId, request, token: this.#platform.randomHex(6), at: this.#platform.now() }
    this.#table.put(list + slotIdOf(grant), records.encode(grant))
  }

  /** True if it was this very grant that awaited an answer. */
  #confirm(grant: SlotGrant): boolean {
    return this.#forgetGrant(slotIdOf(grant), grant.token)
  }

  #forgetGrant(id: string, token?: string): boolean {
    const row = [UNTOLD + id, UNCHECKED + id].find((key) => {
      const grant = records.read<SlotGrant>(this.#table.get(key))
      return grant !== undefined && grant.token === (token ?? grant.token)
    })
    if (row) this.#table.delete(row)
    return row !== undefined
  }

  #first(prefix: string, limit: number): SlotGrant[] {
    return this.#table.scan({ ...under(prefix), limit }).map(([, text]) => records.decode(text))
  }
}
