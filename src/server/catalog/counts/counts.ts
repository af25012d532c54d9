/** The counts of some runs of one definition, or a change in them. */
import type { Run } from '../../../wire/runs.ts'
import { addToBucket, type Buckets } from './buckets.ts'
import { addTally, emptyTally, type Tally, tallyOf } from './tally.ts'

export interface Totals {
  running: number
  setAside: number
  /** Every run that has ended, however long ago. It names no errors. */
  ended: Tally
}

export const noTotals = (): Totals => ({ running: 0, setAside: 0, ended: emptyTally() })

export const isSetAside = (run: Run): boolean => run.waiting_on?.reason === 'set_aside'

/** Changes `sum`, and returns it. */
export function addTotals(sum: Totals, more: Totals): Totals {
  sum.running += more.running
  sum.setAside += more.setAside
  addTally(sum.ended, more.ended)
  return sum
}

export class Counts {
  readonly totals = noTotals()
  readonly buckets: Buckets = new Map()

  constructor(added: Run[], noLongerLive: Run[] = []) {
    for (const run of noLongerLive) this.#addLive(run, -1)
    for (const run of added) {
      if (run.ended_at === undefined) this.#addLive(run, 1)
      else this.#addEnded(run, Date.parse(run.ended_at))
    }
  }

  #addLive(run: Run, change: 1 | -1): void {
    this.totals.running += change
    if (isSetAside(run)) this.totals.setAside += change
  }

  #addEnded(run: Run, endedAt: number): void {
    const tally = tallyOf(run, endedAt)
    addToBucket(this.buckets, endedAt, tally)
    addTally(this.totals.ended, { ...tally, errors: {} })
  }
}
