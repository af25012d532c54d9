import type { Comparison, SystemName } from './compare.ts'
import { figure, table } from './harness/markdown.ts'
import { median } from './harness/timing.ts'
import type { Costs } from './stepward/cost.ts'
import type { Place } from './stepward/places.ts'
import type { WorkloadName } from './workloads.ts'

export interface Target {
  name: string
  value: number
  target: number
  met: boolean
  bound: 'at least' | 'at most'
  detail?: string
}

export function atMost(name: string, value: number, target: number, detail?: string): Target {
  return { name, value, target, met: value <= target, bound: 'at most', detail }
}

export function atLeast(name: string, value: number, target: number, detail?: string): Target {
  return { name, value, target, met: value >= target, bound: 'at least', detail }
}

/** A target whose figures were not taken has the value NaN. */
export function comparedTargets(place: Place, comparison: Comparison, costs: Costs): Target[] {
  const of = (system: SystemName, workload: WorkloadName): number => median(comparison[system]?.[workload] ?? [])
  const over = (system: SystemName, workload: WorkloadName): number => of(place, workload) / of(system, workload)
  const dollars = (workload: WorkloadName, most: number): Target =>
    atMost(`${workload}: dollars for a million steps`, costs[workload]?.dollars.total ?? Number.NaN, most)
  const peers = (['workflows', 'restate', 'dbos', 'temporal'] as const).filter((name) => comparison[name])
  const [best = 'workflows'] = peers.sort((a, b) => of(a, 'fan-out') - of(b, 'fan-out'))
  return [
    atLeast('chain: rate over Cloudflare Workflows', over('workflows', 'chain'), 2.2),
    atLeast('chain: rate over Temporal', over('temporal', 'chain'), 7),
    atLeast('chain: rate over the floor', over('floor', 'chain'), 0.9),
    atLeast('short: rate over Cloudflare Workflows', over('workflows', 'short'), 2),
    atLeast('short: rate over Temporal', over('temporal', 'short'), 6),
    atLeast('short: rate over the floor', over('floor', 'short'), 0.8),
    atLeast('10 steps: times faster than Cloudflare Workflows', 1 / over('workflows', 'latency-10'), 1.5),
    atMost('10 steps: time over the floor', over('floor', 'latency-10'), 1.15),
    atMost('1 step: time over Cloudflare Workflows', over('workflows', 'latency-1'), 1),
    atMost('wake: time over Cloudflare Workflows', over('workflows', 'wake'), 1),
    {
      ...atLeast('fan-out: times faster than the best peer', 1 / over(best, 'fan-out'), 8),
      detail: `${best}, out of ${peers.join(', ')}`,
    },
    dollars('chain', 2.5),
    dollars('short', 6),
    dollars('fan-out', 0.25),
  ]
}

export function targetTable(title: string, targets: Target[]): string {
  const rows = targets.map(({ name, value, bound, target, met, detail }) => [
    name,
    figure(value) + (detail ? ` (${detail})` : ''),
    `${bound} ${figure(target)}`,
    met ? 'yes' : '**no**',
  ])
  return table(title, ['Measure', 'Value', 'Target', 'Met'], rows)
}
