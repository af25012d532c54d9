import { setTimeout as pause } from 'node:timers/promises'
import { profiled } from './harness/profile.ts'
import { type Scope, scoped } from './harness/scope.ts'
import { range } from './harness/timing.ts'
import type { Plan } from './plan.ts'
import type { System } from './systems/system.ts'
import { WORKLOADS, type WorkloadName, warmUp } from './workloads.ts'

/** Lets one system finish what it put off before the next is timed. */
const BETWEEN_MS = 150

/** Each module is a `Starter`, loaded only when asked for, since the peers have dependencies of their own. */
export const SYSTEMS = {
  stepward: { title: 'Stepward', module: './systems/stepward.ts' },
  floor: { title: 'Floor: a bare Durable Object', module: './systems/floor.ts' },
  workflows: { title: 'Cloudflare Workflows, local engine', module: './systems/workflows.ts' },
  restate: { title: 'Restate', module: './peers/restate.ts' },
  dbos: { title: 'DBOS', module: './peers/dbos.ts' },
  temporal: { title: 'Temporal, dev server', module: './peers/temporal.ts' },
}

export type SystemName = keyof typeof SYSTEMS

/** One figure for each round. */
export type Comparison = Partial<Record<SystemName, Partial<Record<WorkloadName, number[]>>>>

interface Starter {
  start(scope: Scope, options: { inspect: boolean }): Promise<System>
}

/** Starts every system, then runs each workload on each in turn, with a different one going first in each round. */
export function compare(plan: Plan): Promise<Comparison> {
  return scoped(async (scope) => {
    const comparison: Comparison = {}
    const entrants = []
    for (const name of plan.workloads.length > 0 ? plan.systems : []) {
      console.error(`Warming up ${name}`)
      const { start }: Starter = await import(SYSTEMS[name].module)
      const system = await start(scope, { inspect: plan.profile })
      await warmUp(system, plan.warmUpRuns)
      const figures: Comparison[SystemName] = {}
      comparison[name] = figures
      entrants.push({ name, system, figures })
    }
    for (const workload of plan.workloads) {
      for (const round of range(plan.rounds)) {
        const first = round % entrants.length
        for (const { name, system, figures } of [...entrants.slice(first), ...entrants.slice(0, first)]) {
          await pause(BETWEEN_MS)
          const { heading, measure } = WORKLOADS[workload]
          const value = await profiled(system.inspector, workload, () => measure(system, plan))
          figures[workload] = [...(figures[workload] ?? []), value]
          console.error(`${name}: ${heading} ${value.toFixed(1)}`)
        }
      }
    }
    return comparison
  })
}
