import { Command, Option } from 'commander'
import { SYSTEMS, type SystemName } from './compare.ts'
import type { Effort, Settings } from './effort.ts'
import { PEERS } from './peers/prepare.ts'
import { ALL_PLACES, type Place } from './stepward/places.ts'
import { PROBES, type ProbeName } from './stepward/probes.ts'
import { WORKLOADS } from './workloads.ts'

export interface Plan extends Settings {
  systems: SystemName[]
  /** Those of the systems that are Stepward. */
  places: Place[]
  probes: ProbeName[]
  cost: boolean
  json: boolean
}

const namesOf = <Name extends string>(record: Record<Name, unknown>): Name[] => Object.keys(record) as Name[]

const FULL: Effort = {
  rounds: 3,
  sittings: namesOf(WORKLOADS).map((name) => ({ warmUp: name, workloads: [name] })),
  measureMs: 2_500,
  scale: 1,
}

const QUICK: Effort = {
  rounds: 1,
  sittings: [{ warmUp: 'short', workloads: ['latency-1', 'latency-10', 'wake', 'fan-out', 'short', 'chain'] }],
  measureMs: 300,
  scale: 0.1,
}

export function readPlan(): Plan {
  const systems = namesOf(SYSTEMS)
  const measures = [...namesOf(WORKLOADS), ...namesOf(PROBES), 'cost']
  const {
    only = [],
    peers,
    quick = false,
    json = false,
    profile = false,
    rounds,
  } = new Command('npm run bench --')
    .option('--quick', 'one short round, and the largest inputs at a tenth of their size')
    .option('--peers', 'also Restate, DBOS and Temporal')
    .addOption(new Option('--only <names...>', 'just these measures and systems').choices([...measures, ...systems]))
    .addOption(new Option('--rounds <count>', 'how often each system is measured').choices(['1', '2', '3', '5']))
    .option('--json', 'print one JSON object in place of the tables')
    .option('--profile', "save CPU profiles of Stepward's Worker, which slows it")
    .parse()
    .opts<{ only?: string[]; peers?: true; quick?: true; json?: true; profile?: true; rounds?: string }>()
  const named = systems.filter((name) => only.includes(name))
  const chosen = named.length > 0 ? named : systems.filter((name) => peers || !PEERS.includes(name))
  const wanted = (name: string): boolean => only.includes(name) || !measures.some((other) => only.includes(other))
  const effort = quick ? QUICK : FULL
  return {
    ...effort,
    rounds: Number(rounds ?? effort.rounds),
    systems: chosen,
    sittings: effort.sittings
      .map((sitting) => ({ ...sitting, workloads: sitting.workloads.filter(wanted) }))
      .filter(({ workloads }) => workloads.length > 0),
    places: ALL_PLACES.filter((place) => chosen.includes(place)),
    probes: namesOf(PROBES).filter(wanted),
    cost: wanted('cost'),
    quick,
    json,
    profile,
  }
}
