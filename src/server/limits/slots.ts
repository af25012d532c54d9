/** Concurrency slots, given out in arrival order. A slot is freed only on the word that its run has ended. */

import type { Platform, Table } from '../platform/ports.ts'
import { decodeRecord, encodeRecord, readRecord } from '../platform/record.ts'
import { sortable, under } from '../platform/rows.ts'
import { runOf } from '../runs/client.ts'

const ADMITTED_AT_ONCE = 32

/** One giving of a slot. A late request can give one to the same run again after it has ended. */
export interface Grant {
  runId: string
  token: string
}

export interface RunFates {
  /** Seen running after that grant, so its release is still to come. */
  running: Grant[]
  ended: string[]
}

interface Tally {
  max: number
  held: number
  arrivals: number
}

/** `ticket` is its place in line, until it holds a slot. */
type Standing = { ticket?: number }

const TALLY = 'tally'
const RUNS = 'run/'
const LINE = 'line/'
/** Given a slot when another run ended, and not yet told. */
const UNTOLD = 'untold/'
/** Given a slot on asking. The request may have been a stale one, from a run that has since ended. */
const UNCHECKED = 'unchecked/'

export class Slots {
  readonly #table: Table<string>
  readonly #platform: Platform

  constructor(table: Table<string>, platform: Platform) {
    this.#table = table
    this.#platform = platform
  }

  acquire(runId: string, max: number): boolean {
    const standing = readRecord<Standing>(this.#table.get(RUNS + runId))
    if (standing) return standing.ticket === undefined
    const tally = { ...this.#tally(), max }
    const granted = tally.held < max && this.#first(LINE, 1).length === 0
    if (granted) this.#grant(tally, runId, UNCHECKED)
    else {
      const ticket = tally.arrivals++
      this.#table.put(RUNS + runId, encodeRecord({ ticket }))
      this.#table.put(LINE + sortable(ticket), encodeRecord(runId))
    }
    this.#promote(tally)
    return granted
  }

  settle({ running, ended }: RunFates): void {
    const tally = this.#tally()
    for (const list of [UNTOLD, UNCHECKED]) {
      const confirmed = running.filter(
        ({ runId, token }) => readRecord<Grant>(this.#table.get(list + runId))?.token === token,
      )
      for (const runId of [...confirmed.map((grant) => grant.runId), ...ended]) this.#table.delete(list + runId)
    }
    for (const runId of ended) {
      const standing = readRecord<Standing>(this.#table.get(RUNS + runId))
      this.#table.delete(RUNS + runId)
      if (standing?.ticket !== undefined) this.#table.delete(LINE + sortable(standing.ticket))
      else if (standing) tally.held--
    }
    this.#promote(tally)
  }

  untold(): Grant[] {
    return this.#first(UNTOLD, ADMITTED_AT_ONCE)
  }

  unchecked(): Grant[] {
    return this.#first(UNCHECKED, ADMITTED_AT_ONCE)
  }

  unconfirmed(): Grant[] {
    return [...this.untold(), ...this.unchecked()]
  }

  #promote(tally: Tally): void {
    for (const [key, text] of this.#table.scan({ ...under(LINE), limit: Math.max(tally.max - tally.held, 0) })) {
      this.#table.delete(key)
      this.#grant(tally, decodeRecord(text), UNTOLD)
    }
    if (tally.held === 0) this.#table.delete(TALLY)
    else this.#table.put(TALLY, encodeRecord(tally))
  }

  #grant(tally: Tally, runId: string, list: string): void {
    tally.held++
    this.#table.put(RUNS + runId, encodeRecord({}))
    this.#table.put(list + runId, encodeRecord({ runId, token: this.#platform.randomHex(6) } satisfies Grant))
  }

  #first<Item>(prefix: string, limit: number): Item[] {
    return this.#table.scan({ ...under(prefix), limit }).map(([, text]) => decodeRecord(text))
  }

  #tally(): Tally {
    return readRecord(this.#table.get(TALLY)) ?? { max: 1, held: 0, arrivals: 0 }
  }
}

/** Tells runs that they hold a slot, and learns which have ended. */
export async function admitAll(platform: Platform, grants: Grant[]): Promise<RunFates> {
  const fates: RunFates = { running: [], ended: [] }
  await Promise.all(
    grants.map(async (grant) => {
      if ((await runOf(platform, grant.runId).admit()) === 'running') fates.running.push(grant)
      else fates.ended.push(grant.runId)
    }),
  )
  return fates
}
