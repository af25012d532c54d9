import { setTimeout as pause } from 'node:timers/promises'

export const range = (length: number): number[] => Array.from({ length }, (_, index) => index)

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b)
  const middle = (sorted.length - 1) / 2
  return ((sorted[Math.floor(middle)] ?? Number.NaN) + (sorted[Math.ceil(middle)] ?? Number.NaN)) / 2
}

/** In milliseconds. */
export async function time(work: () => unknown): Promise<number> {
  const startedAt = performance.now()
  await work()
  return performance.now() - startedAt
}

/** The median of samples taken one after another. */
export async function medianOf(count: number, sample: (index: number) => Promise<number>): Promise<number> {
  const samples: number[] = []
  for (const index of range(count)) samples.push(await sample(index))
  return median(samples)
}

/** Keeps `lanes` calls of `work` in flight while `more` holds, and resolves to how many were made. */
export async function inFlight(
  lanes: number,
  more: (begun: number) => boolean,
  work: (index: number) => Promise<unknown>,
): Promise<number> {
  let begun = 0
  await Promise.all(
    range(lanes).map(async () => {
      while (more(begun)) await work(begun++)
    }),
  )
  return begun
}

/** Polls until `look` gives something truthy. */
export async function eventually<Found>(
  what: string,
  look: () => Promise<Found | false | undefined>,
  limitMs = 120_000,
): Promise<Found> {
  for (const deadline = Date.now() + limitMs; Date.now() < deadline; await pause(20)) {
    const found = await look()
    if (found) return found
  }
  throw new Error(`waited ${limitMs} ms for ${what}`)
}
