import { isDeepStrictEqual } from 'node:util'
import { eventually } from '../harness/timing.ts'
import { METER_PATH, type Reading, UNITS, type Unit } from '../workerd/reading.ts'

export type Totals = Reading['totals']

/** A call may be between objects, so it looks twice. */
function readWhen(url: string, what: string, holds: (reading: Reading) => boolean): Promise<Reading> {
  let last: Reading | undefined
  return eventually(what, async () => {
    const before = last
    last = (await (await fetch(url + METER_PATH)).json()) as Reading
    return holds(last) && isDeepStrictEqual(before, last) && last
  })
}

/** Reads a metered engine once the work that it put off is done. Bodies in its Worker may still be running. */
export function readWhenQuiet(url: string): Promise<Reading> {
  return readWhen(url, 'the engine to go quiet', ({ quiet }) => quiet)
}

/** A metered engine's totals, once nothing is awake either: an object's time is added when it goes to sleep. */
export async function readMeter(url: string): Promise<Totals> {
  return (await readWhen(url, 'every object to sleep', ({ quiet, awake }) => quiet && awake.length === 0)).totals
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
