import type { Settings, Sitting } from './effort.ts'
import { profiled } from './harness/profile.ts'
import { type Scope, scoped } from './harness/scope.ts'
import { range } from './harness/timing.ts'
import { ALL_PLACES, PLACES, type Place } from './stepward/places.ts'
import type { System } from './systems/system.ts'
import { WORKLOADS, type WorkloadName } from './workloads.ts'

/** Each module is a `Starter`, loaded only when asked for, since the peers have dependencies of their own. */
export const SYSTEMS = {
  embedded: { title: `Stepward, ${PLACES.embedded}`, module: './systems/stepward.ts' },
  stepward: { title: `Stepward, ${PLACES.stepward}`, module: './systems/stepward.ts' },
  pushed: { title: `Stepward, ${PLACES.pushed}`, module: './systems/stepward.ts' },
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
  /** Settings that trade one workload against another. Each is tried, and the better figure counts. */
  TUNINGS?: object[]
  start(scope: Scope, options: { inspect: boolean; place?: Place }): Promise<System>
}

/**
 * Starts a system afresh and stops it after its workloads. Ten seconds after a run, workerd evicts its object, which
 * costs about as much as making it; an engine that was kept would charge that to whatever ran next.
 */
async function sit(
  name: SystemName,
  { warmUp, workloads }: Sitting,
  plan: Settings,
): Promise<Map<WorkloadName, number>> {
  const { start, TUNINGS = [{}] }: Starter = await import(SYSTEMS[name].module)
  const figures = new Map<WorkloadName, number>()
  for (const tuning of TUNINGS) {
    await scoped(async (scope) => {
      const system = await start(scope, {
        ...tuning,
        inspect: plan.profile,
        place: ALL_PLACES.find((place) => place === name),
      })
      await WORKLOADS[warmUp].measure(system, plan.measureMs)
      for (const workload of workloads) {
        const { heading, better, measure } = WORKLOADS[workload]
        const value = await profiled(system.inspector, `${name} ${workload}`, () => measure(system, plan.measureMs))
        figures.set(workload, better(value, figures.get(workload) ?? value))
        console.error(`${name}: ${heading} ${value.toFixed(1)}`)
      }
    })
  }
  return figures
}

/** The systems take turns at each workload, and a different one goes first in each round. */
export async function compare(plan: Settings & { systems: SystemName[] }): Promise<Comparison> {
  const comparison: Comparison = {}
  for (const sitting of plan.sittings) {
    for (const round of range(plan.rounds)) {
      const first = round % plan.systems.length
      for (const name of [...plan.systems.slice(first), ...plan.systems.slice(0, first)]) {
        for (const [workload, value] of await sit(name, sitting, plan)) {
          comparison[name] = { ...comparison[name], [workload]: [...(comparison[name]?.[workload] ?? []), value] }
        }
      }
    }
  }
  return comparison
}
