import { isDeepStrictEqual } from 'node:util'
import { eventually } from '../harness/timing.ts'
import { METER_PATH, type Reading, UNITS, type Unit } from '../workerd/reading.ts'

export type Totals = Reading['totals']

/** A metered engine's totals, once the work that it put off is done. A call may be between objects, so it looks twice. */
export function readMeter(url: string): Promise<Totals> {
  let last: Reading | undefined
  return eventually('the engine to go quiet', async () => {
    const before = last
    last = (await (await fetch(url + METER_PATH)).json()) as Reading
    return last.quiet && isDeepStrictEqual(before, last) && last.totals
  })
}

/** What was added between two readings, divided by `per`. */
export function difference(before: Totals, after: Totals, per = 1): Totals {
  const added = Object.entries(after).map(([name, total]) => [name, (total - (before[name] ?? 0)) / per] as const)
  return Object.fromEntries(added.filter(([, amount]) => amount > 0).sort())
}

/** What `work` and its aftermath add to a metered engine's totals, divided by `per`. */
export async function meter(url: string, work: () => Promise<unknown>, per = 1): Promise<Totals> {
  const before = await readMeter(url)
  await work()
  return difference(before, await readMeter(url), per)
}

/** Summed over all objects. */
export function byUnit(totals: Totals): Record<Unit, number> {
  const sum = (unit: Unit): number =>
    Object.entries(totals).reduce((sum, [name, amount]) => (name.startsWith(`${unit} `) ? sum + amount : sum), 0)
  return Object.fromEntries(UNITS.map((unit) => [unit, sum(unit)])) as Record<Unit, number>
}
