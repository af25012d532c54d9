import { Command, Option } from 'commander'
import { SYSTEMS, type SystemName } from './compare.ts'
import { PROBES, type ProbeName } from './stepward/probes.ts'
import { type Effort, WORKLOADS, type WorkloadName } from './workloads.ts'

export const PEERS: SystemName[] = ['restate', 'dbos', 'temporal']

export interface Plan extends Effort {
  systems: SystemName[]
  workloads: WorkloadName[]
  probes: ProbeName[]
  cost: boolean
  rounds: number
  warmUpRuns: number
  /** What the largest inputs are multiplied by. */
  scale: number
  quick: boolean
  json: boolean
  profile: boolean
}

const FULL = { rounds: 3, loadMs: 4_000, samples: 100, warmUpRuns: 320, scale: 1 }
const QUICK = { rounds: 1, loadMs: 700, samples: 15, warmUpRuns: 64, scale: 0.1 }

const namesOf = <Name extends string>(record: Record<Name, unknown>): Name[] => Object.keys(record) as Name[]

export function readPlan(): Plan {
  const systems = namesOf(SYSTEMS)
  const measures = [...namesOf(WORKLOADS), ...namesOf(PROBES), 'cost']
  const {
    only = [],
    peers,
    quick = false,
    json = false,
    profile = false,
  } = new Command('npm run bench --')
    .option('--quick', 'one short round, and the largest inputs at a tenth of their size')
    .option('--peers', 'also Restate, DBOS and Temporal')
    .addOption(new Option('--only <names...>', 'just these measures and systems').choices([...measures, ...systems]))
    .option('--json', 'print one JSON object in place of the tables')
    .option('--profile', "save CPU profiles of Stepward's Worker, which slows it")
    .parse()
    .opts<{ only?: string[]; peers?: true; quick?: true; json?: true; profile?: true }>()
  const named = systems.filter((name) => only.includes(name))
  const chosen = named.length > 0 ? named : systems.filter((name) => peers || !PEERS.includes(name))
  const wanted = (name: string): boolean => only.includes(name) || !measures.some((other) => only.includes(other))
  const own = (name: string): boolean => chosen.includes('stepward') && wanted(name)
  return {
    ...(quick ? QUICK : FULL),
    systems: chosen,
    workloads: namesOf(WORKLOADS).filter(wanted),
    probes: namesOf(PROBES).filter(own),
    cost: own('cost'),
    quick,
    json,
    profile,
  }
}
