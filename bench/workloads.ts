/** The workloads that every system runs. Each checks every result. */
import assert from 'node:assert/strict'
import { setTimeout as pause } from 'node:timers/promises'
import { inFlight, median, range, time } from './harness/timing.ts'
import type { System } from './systems/system.ts'

export const IN_FLIGHT = 64
export const SHORT_STEPS = 3
export const CHAIN_STEPS = 20
export const FAN_OUT = 1_000
/** Lets a new run reach its wait before the event is timed. */
const REACH_WAIT_MS = 60

export interface Workload {
  heading: string
  /** Which of two figures is the better. */
  better(...figures: number[]): number
  /** Begins new runs for `forMs`, and lets them end. */
  measure(system: System, forMs: number): Promise<number>
}

export async function runChain(system: System, steps: number, seed: number): Promise<void> {
  assert.equal(await system.chain(steps, seed), seed + steps)
}

/** In milliseconds, without the check. */
export async function timeFanOut(system: System, width: number): Promise<number> {
  let outputs: unknown
  const ms = await time(async () => {
    outputs = await system.fanOut(width)
  })
  assert.deepEqual(outputs, range(width + 1).slice(1))
  return ms
}

export async function timeWake(system: System, payload: number): Promise<number> {
  const { send, result } = await system.waiter()
  await pause(REACH_WAIT_MS)
  const startedAt = performance.now()
  const [[output, endedAt]] = await Promise.all([
    result.then((got) => [got, performance.now()] as const),
    send(payload),
  ])
  assert.equal(output, payload)
  return endedAt - startedAt
}

function throughput(steps: number): Workload['measure'] {
  return async (system, forMs) => {
    const startedAt = performance.now()
    const elapsedMs = (): number => performance.now() - startedAt
    const runs = await inFlight(
      IN_FLIGHT,
      () => elapsedMs() < forMs,
      (seed) => runChain(system, steps, seed),
    )
    return (runs * steps * 1_000) / elapsedMs()
  }
}

function oneAtATime(sample: (system: System, seed: number) => Promise<number>): Workload['measure'] {
  return async (system, forMs) => {
    const samples: number[] = []
    const endsAt = performance.now() + forMs
    do samples.push(await sample(system, samples.length))
    while (performance.now() < endsAt)
    return median(samples)
  }
}

const latency = (steps: number): Workload['measure'] =>
  oneAtATime((system, seed) => time(() => runChain(system, steps, seed)))

export const WORKLOADS = {
  short: { heading: 'short, steps/s', better: Math.max, measure: throughput(SHORT_STEPS) },
  chain: { heading: 'chain, steps/s', better: Math.max, measure: throughput(CHAIN_STEPS) },
  'latency-1': { heading: '1 step, p50 ms', better: Math.min, measure: latency(1) },
  'latency-10': { heading: '10 steps, p50 ms', better: Math.min, measure: latency(10) },
  'fan-out': { heading: 'fan-out, ms', better: Math.min, measure: oneAtATime((system) => timeFanOut(system, FAN_OUT)) },
  wake: { heading: 'wake, p50 ms', better: Math.min, measure: oneAtATime(timeWake) },
} satisfies Record<string, Workload>

export type WorkloadName = keyof typeof WORKLOADS
