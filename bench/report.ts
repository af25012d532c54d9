import { cpus } from 'node:os'
import { type Comparison, SYSTEMS, type SystemName } from './compare.ts'
import { figure, table } from './harness/markdown.ts'
import { median } from './harness/timing.ts'
import type { Costs, CostsByPlace } from './stepward/cost.ts'
import { ALL_PLACES, PLACES, type Place } from './stepward/places.ts'
import { type Target, targetTable } from './targets.ts'
import { WORKLOADS, type WorkloadName } from './workloads.ts'

export interface Report {
  machine: string
  quick: boolean
  comparison: Comparison
  costs: CostsByPlace
  targets: (Target & { place: Place })[]
  /** The targets that need a system or a workload that was left out. */
  unmeasured: string[]
}

export const MACHINE = `${cpus().length} cores of ${cpus()[0]?.model}, Node ${process.versions.node}`

function speedTable(comparison: Comparison): string {
  const workloads = (Object.keys(WORKLOADS) as WorkloadName[]).filter((name) => Object.values(comparison)[0]?.[name])
  const cell = (rounds: number[] = []): string =>
    figure(median(rounds)) +
    (rounds.length > 1 ? ` (${figure(Math.min(...rounds))}–${figure(Math.max(...rounds))})` : '')
  const rows = Object.entries(comparison).map(([system, figures]) => [
    SYSTEMS[system as SystemName].title,
    ...workloads.map((workload) => cell(figures[workload])),
  ])
  return table('Speed', ['System', ...workloads.map((workload) => WORKLOADS[workload].heading)], rows)
}

function costTables(place: Place, costs: Costs = {}): string {
  const units = ['Rows written', 'Object requests', 'Worker requests', 'Commits']
  const head = ['Workload', ...units, 'Counted, $', 'Duration, $', 'CPU, $', 'Total, $']
  const rows = Object.entries(costs).map(([name, { perStep: step, dollars }]) => [
    name,
    ...[step.rowsWritten, step.objectRequests, step.workerRequests, step.commits],
    ...[dollars.counted, dollars.duration, dollars.cpu, dollars.total].map((amount) => amount.toFixed(2)),
  ])
  const perRun = Object.values(costs).map((cost) => cost.perRun)
  const sources = [...new Set(perRun.flatMap(Object.keys))].filter((name) => !/^(awakeMs|rowsRead)/.test(name)).sort()
  const bySource = sources.map((source) => [source, ...perRun.map((totals) => totals[source])])
  return (
    table(`Counts for each step ${PLACES[place]}, and dollars for a million`, head, rows) +
    table(`Counts for each run ${PLACES[place]}`, ['What', ...Object.keys(costs)], bySource)
  )
}

export function toMarkdown({ machine, quick, comparison, costs, targets }: Report): string {
  const ofPlace = (place: Place): string =>
    costTables(place, costs[place]) +
    targetTable(
      `Targets ${PLACES[place]}`,
      targets.filter((target) => target.place === place),
    )
  return `${machine}${quick ? ', quick run' : ''}\n\n${speedTable(comparison)}${ALL_PLACES.map(ofPlace).join('')}`
}
