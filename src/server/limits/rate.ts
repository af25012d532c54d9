/**
 * Shares out the permits of one rate key. Time in which a permit is free and nobody uses it is lost for good, and a
 * distant run takes most of a second to come back with a worker. So runs that wait are called ahead of their turn, and
 * are given permits for the instant at which those come free.
 */
import { LRUCache } from 'lru-cache'
import { expected } from '../../common/invariant.ts'
import type { Table } from '../platform/ports.ts'
import { CLOCK_TOLERANCE_MS, type PermitRequest, type Permits, type Rate } from './client.ts'
import { Line } from './line.ts'
import { RateWindow } from './rate-window.ts'
import { records } from './records.ts'

const TOTALS = 'rate/totals'
/** A request that seems to have taken longer than this more likely comes from a clock that disagrees. */
const LONGEST_TRIP_MS = 500
/** The least that a permit is good for when the run cannot tell at what time it was given. */
const ROUND_TRIP_MS = 400
/** An answer leaves only after the Gate's commit. */
const COMMIT_MS = 50
const LONGEST_LEAD_MS = 2_000
/** How much longer than expected permits are kept for a run that was called. */
const PATIENCE_MS = 1_000
/** Within an invocation's limit on calls. */
const CALLED_AT_ONCE = 500

interface Waiter extends Rate {
  /** Counts the permits that were wanted before its own. */
  ticket: number
  count: number
}

interface Totals {
  nextTicket: number
  /** The permits that the whole line wants. */
  wanted: number
  /** From calling a run until a permit could have reached it. */
  returnMs: number
}

export class RateLimit {
  readonly #table: Table<string>
  readonly #window: RateWindow
  readonly #line: Line<Waiter>
  /** Runs that have left the line and are on their way here. After a restart they lose only their places. */
  readonly #called = new LRUCache<string, { ticket: number; at: number }>({ maxSize: 10_000, sizeCalculation: () => 1 })
  /** By run, the permits that are left for it, and for which no other run is called. Oldest first. */
  readonly #expected = new Map<string, { count: number; at: number }>()
  /** For each recent request of a worker, when it was given its first permit, and for what time. */
  readonly #batches = new LRUCache<string, { at: number; from: number }>({ maxSize: 1_000, sizeCalculation: () => 1 })
  readonly #totals: Totals
  #lastCallAt = -Infinity

  constructor(table: Table<string>) {
    this.#table = table
    this.#window = new RateWindow(table)
    this.#line = new Line(table, 'rate/')
    this.#totals = records.read(table.get(TOTALS)) ?? { nextTicket: 0, wanted: 0, returnMs: 0 }
  }

  permit(request: PermitRequest, now: number): Permits {
    const { runId = '', count, max, perMs, slackMs, batch } = request
    const tripMs = tripOf(request, now)
    const call = this.#called.get(runId)
    this.forgetCall(runId)
    this.#noteReturn(tripMs, call && now - call.at)

    const latestAt =
      tripMs === undefined ? now : now + Math.max(this.#aheadMs(request, call !== undefined, now), tripMs)
    const granted = Math.min(count, this.#window.freeAt(request, latestAt))
    const permits: Permits = { granted, at: now }
    if (granted > 0) {
      const from = Math.max(this.#window.whenFree(request, granted), now)
      const by =
        tripMs === undefined
          ? now + Math.max(slackMs, ROUND_TRIP_MS)
          : Math.max(from, now + tripMs + COMMIT_MS) + slackMs
      permits.usable = { from, by: this.#window.add(request, granted, by, now) }
      if (batch && !this.#batchOf(request, now)) this.#batches.set(batch, { at: now, from })
      this.leave(runId)
    }
    if (granted === count) return permits
    // A run that got some goes to the back for the rest.
    const kept = granted === 0 ? call?.ticket : undefined
    const ticket = runId ? this.#join(runId, { max, perMs, count: Math.min(count - granted, max) }, kept) : Infinity
    return { ...permits, waitMs: this.#expectedWaitMs(request, ticket, now) }
  }

  leave(runId: string): void {
    this.forgetCall(runId)
    const waiter = this.#line.remove(runId)
    if (waiter) this.#addWanted(-waiter.count)
  }

  /** For a run that was called and will not come. */
  forgetCall(runId: string): void {
    this.#called.delete(runId)
    this.#expected.delete(runId)
  }

  /** Takes the runs off the line that should set out now. */
  callNext(now: number): string[] {
    const runIds: string[] = []
    let promised = this.#promised(now)
    for (let first = this.#first(); first && runIds.length < CALLED_AT_ONCE; first = this.#first()) {
      const { runId, waiter } = first
      const count = Math.min(waiter.count, this.#supply(waiter, now) - promised)
      if (count <= 0) break
      this.leave(runId)
      this.#called.set(runId, { ticket: waiter.ticket, at: now })
      this.#expected.set(runId, { count, at: now })
      this.#lastCallAt = now
      promised += count
      runIds.push(runId)
    }
    return runIds
  }

  /** When `callNext` may have runs to give. */
  nextCallAt(now: number): number {
    const waiter = this.#first()?.waiter
    if (!waiter) return Infinity
    const leadMs = this.#leadMs
    // One alarm serves many runs, and a run that comes too early is not called again at once.
    const gapMs = Math.ceil(leadMs / 8)
    if (this.#supply(waiter, now) > this.#promised(now)) return Math.max(now, this.#lastCallAt + gapMs)
    const moreAt = this.#window.whenFree(waiter, this.#window.freeAt(waiter, now + leadMs) + 1) - leadMs
    const [oldestCall] = this.#expected.values()
    return Math.max(Math.min(moreAt, (oldestCall?.at ?? Infinity) + leadMs + PATIENCE_MS), now + gapMs)
  }

  /** Forgets a window that has run out, and says when one that has not will. */
  expire(now: number): number {
    return this.#window.expire(now)
  }

  /** How long before its permit is free a run is called. One that is early waits for the rest. */
  get #leadMs(): number {
    return Math.min(Math.ceil(1.5 * this.#totals.returnMs) + 20, LONGEST_LEAD_MS)
  }

  /** How far off a permit may be that this request is given. */
  #aheadMs(request: PermitRequest, wasCalled: boolean, now: number): number {
    if (!request.mayWait) return 0
    // A run that was not called gets a permit only once the one that was is overdue, and so cannot starve the line.
    const aheadMs = wasCalled ? this.#leadMs : this.#leadMs / 3
    // The leases of one request reach the worker together, so the first would wait for the last and begin with it.
    const firstAt = this.#batchOf(request, now)?.from ?? Math.max(this.#window.whenFree(request, 1), now)
    return Math.min(aheadMs, firstAt + request.slackMs - now)
  }

  #batchOf({ batch = '' }: PermitRequest, now: number): { from: number } | undefined {
    const first = this.#batches.get(batch)
    return first && now < first.at + LONGEST_TRIP_MS / 2 ? first : undefined
  }

  /** Late costs more than early, so the estimate falls slowly. It rises no further than distance can explain. */
  #noteReturn(tripMs: number | undefined, sinceCallMs: number | undefined): void {
    const { returnMs } = this.#totals
    const seenMs = sinceCallMs === undefined ? returnMs : Math.max(sinceCallMs + (tripMs ?? 0), 0.97 * returnMs)
    const [leastMs, mostMs] = tripMs === undefined ? [0, ROUND_TRIP_MS] : [6 * tripMs, 10 * tripMs + 150]
    this.#totals.returnMs = Math.ceil(Math.min(Math.max(seenMs, leastMs), mostMs))
  }

  #first(): { runId: string; waiter: Waiter } | undefined {
    const [runId] = this.#totals.wanted > 0 ? this.#line.front(1) : []
    return runId === undefined ? undefined : { runId, waiter: expected(this.#line.find(runId), 'a waiting run') }
  }

  /** How many permits could be used before a run that is called now is back. A short period comes round several times. */
  #supply(rate: Rate, now: number): number {
    let supply = 0
    for (let at = now + this.#leadMs; at >= now; at -= Math.max(rate.perMs, COMMIT_MS))
      supply += this.#window.freeAt(rate, at)
    return supply
  }

  #promised(now: number): number {
    let promised = 0
    for (const [runId, { at, count }] of this.#expected) {
      if (at + this.#leadMs + PATIENCE_MS > now) promised += count
      else this.#expected.delete(runId)
    }
    return promised
  }

  /** Returns its ticket. A run that is in line already keeps its place. */
  #join(runId: string, wish: Omit<Waiter, 'ticket'>, kept: number | undefined): number {
    const known = this.#line.find(runId)
    if (known) return known.ticket
    const ticket = kept ?? this.#totals.nextTicket
    this.#totals.nextTicket = Math.max(this.#totals.nextTicket, ticket + wish.count)
    this.#line.put(runId, { ...wish, ticket })
    this.#addWanted(wish.count)
    return ticket
  }

  #addWanted(count: number): void {
    this.#totals.wanted += count
    if (this.#totals.wanted === 0) this.#table.delete(TOTALS)
    else this.#table.put(TOTALS, records.encode(this.#totals))
  }

  /** A little late, since the run comes back by itself then only in case no call has reached it. */
  #expectedWaitMs(request: PermitRequest, ticket: number, now: number): number {
    const { max, perMs, slackMs } = request
    const inLine = Math.min(ticket - (this.#first()?.waiter.ticket ?? 0), this.#totals.wanted - 1)
    const ahead = Math.max(inLine, 0) + this.#promised(now)
    const firstMs = Math.max(this.#window.whenFree(request, (ahead % max) + 1) - now, this.#leadMs)
    return firstMs + Math.floor(ahead / max) * (perMs + 2 * slackMs)
  }
}

/** How long the request took to come, if the run's clock can be compared with the Gate's. */
function tripOf({ askedAt }: PermitRequest, now: number): number | undefined {
  const tripMs = now - (askedAt ?? Infinity)
  return tripMs >= -CLOCK_TOLERANCE_MS && tripMs <= LONGEST_TRIP_MS ? Math.max(tripMs, 0) : undefined
}
