import assert from 'node:assert/strict'
import { scoped } from '../harness/scope.ts'
import { inFlight } from '../harness/timing.ts'
import { systemOf } from '../systems/stepward.ts'
import type { Unit } from '../workerd/reading.ts'
import { CHAIN_STEPS, FAN_OUT, IN_FLIGHT, runChain, SHORT_STEPS, timeFanOut, timeWake } from '../workloads.ts'
import { deploy } from './deployment.ts'
import { byUnit, difference, meter, type Totals } from './meter.ts'
import type { Place } from './places.ts'

/** Cloudflare's list prices, in dollars for a million of each, with nothing taken off for what a plan includes. */
const PRICES = {
  workerRequests: 0.3,
  objectRequests: 0.15,
  rowsWritten: 1,
  rowsRead: 0.001,
  gbSeconds: 12.5,
  cpuMs: 0.02,
}
const OBJECT_GB = 0.128
/** An assumption: the Worker spends this on each request that it gets, and on each that reaches an object. */
const CPU_MS_PER_REQUEST = 1

export interface Cost {
  stepsPerRun: number
  perStep: Record<Unit, number>
  /** By kind of object, and by method or statement. */
  perRun: Totals
  /** For a million steps. */
  dollars: { counted: number; duration: number; cpu: number; total: number }
}

export type Costs = Record<string, Cost>
export type CostsByPlace = Partial<Record<Place, Costs>>

function price(perStep: Cost['perStep']): Cost['dollars'] {
  const units = ['workerRequests', 'objectRequests', 'rowsWritten', 'rowsRead'] as const
  const counted = units.reduce((sum, unit) => sum + perStep[unit] * PRICES[unit], 0)
  const duration = (perStep.awakeMs / 1_000) * OBJECT_GB * PRICES.gbSeconds
  const cpu = (perStep.workerRequests + perStep.objectRequests) * CPU_MS_PER_REQUEST * PRICES.cpuMs
  return { counted, duration, cpu, total: counted + duration + cpu }
}

interface Load {
  steps: number
  lanes: number
  runs: number
  run(index: number): Promise<unknown>
}

async function costOf(url: string, { steps, lanes, runs, run }: Load): Promise<Cost> {
  const perRun = await meter(url, () => inFlight(lanes, (begun) => begun < runs, run), runs)
  const perStep = byUnit(difference({}, perRun, steps))
  return { stepsPerRun: steps, perStep, perRun, dollars: price(perStep) }
}

/** Runs the workloads on a metered engine. */
export function measureCosts(place: Place, quick: boolean): Promise<Costs> {
  return scoped(async (scope) => {
    const deployment = await deploy(scope, { place, metered: true })
    const system = systemOf(deployment)
    const waves = quick ? 1 : 5
    const chains = (steps: number, lanes: number, runs: number): Load => ({
      steps,
      lanes,
      runs,
      run: (seed: number) => runChain(system, steps, seed),
    })
    const loads = {
      short: chains(SHORT_STEPS, IN_FLIGHT, IN_FLIGHT * waves),
      chain: chains(CHAIN_STEPS, IN_FLIGHT, IN_FLIGHT * waves),
      'fan-out': { steps: FAN_OUT, lanes: 1, runs: waves, run: () => timeFanOut(system, FAN_OUT) },
      'latency-1': chains(1, 1, 4 * waves),
      'latency-10': chains(10, 1, 4 * waves),
      wake: { steps: 1, lanes: 1, runs: 2 * waves, run: (payload: number) => timeWake(system, payload) },
    }
    // The first run also makes the shared objects' tables.
    await runChain(system, 1, 0)
    const costs: Costs = {}
    for (const [name, load] of Object.entries(loads)) costs[name] = await costOf(deployment.url, load)
    const { runs } = deployment.client
    const ended = (await runs.list({ definitionId: `chain-${SHORT_STEPS}`, limit: IN_FLIGHT })).runs
    const erase = async (index: number): Promise<void> =>
      assert.equal((await runs.erase(ended[index]?.run_id ?? '')).erased, 1)
    costs.erasure = await costOf(deployment.url, { steps: 1, lanes: IN_FLIGHT, runs: ended.length, run: erase })
    return costs
  })
}
