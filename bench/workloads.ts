/** The workloads that every system runs. Each checks every result. */
import assert from 'node:assert/strict'
import { setTimeout as pause } from 'node:timers/promises'
import { inFlight, medianOf, range, time } from './harness/timing.ts'
import type { System } from './systems/system.ts'

export const IN_FLIGHT = 64
export const SHORT_STEPS = 3
export const CHAIN_STEPS = 20
export const FAN_OUT = 1_000
/** Lets a new run reach its wait before the event is timed. */
const REACH_WAIT_MS = 60

export interface Effort {
  /** How long new runs are begun when throughput is measured. */
  loadMs: number
  /** Runs behind one latency. */
  samples: number
}

export interface Workload {
  heading: string
  measure(system: System, effort: Effort): Promise<number>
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
  return async (system, { loadMs }) => {
    const startedAt = performance.now()
    const elapsedMs = (): number => performance.now() - startedAt
    const runs = await inFlight(
      IN_FLIGHT,
      () => elapsedMs() < loadMs,
      (seed) => runChain(system, steps, seed),
    )
    return (runs * steps * 1_000) / elapsedMs()
  }
}

export function latency(steps: number): Workload['measure'] {
  return (system, { samples }) => medianOf(samples, (seed) => time(() => runChain(system, steps, seed)))
}

export const WORKLOADS = {
  short: { heading: 'short, steps/s', measure: throughput(SHORT_STEPS) },
  chain: { heading: 'chain, steps/s', measure: throughput(CHAIN_STEPS) },
  'latency-1': { heading: '1 step, p50 ms', measure: latency(1) },
  'latency-10': { heading: '10 steps, p50 ms', measure: latency(10) },
  'fan-out': { heading: 'fan-out, ms', measure: (system) => timeFanOut(system, FAN_OUT) },
  wake: {
    heading: 'wake, p50 ms',
    measure: (system, { samples }) => medianOf(Math.ceil(samples / 2), (payload) => timeWake(system, payload)),
  },
} satisfies Record<string, Workload>

export type WorkloadName = keyof typeof WORKLOADS

/** The same for every system: that many runs under load, then each other kind of run. */
export async function warmUp(system: System, runs: number): Promise<void> {
  await inFlight(
    IN_FLIGHT,
    (begun) => begun < runs,
    (seed) => runChain(system, 10, seed),
  )
  await timeFanOut(system, 200)
  await timeWake(system, 1)
}
