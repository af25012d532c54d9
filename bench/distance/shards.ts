/** What more shards cost a deployment that does not need them, and what they bring one that does. */
import { workflow } from '../../src/sdk/index.ts'
import type { Profile } from '../../src/testing/memory/distance.ts'
import { figure } from '../harness/markdown.ts'
import { atMost, type Target } from '../targets.ts'
import { Deployment, PROFILES } from './deployment.ts'

const MANY = 48
const RUNS = 20
const IDLE_MINUTES = 10
const FLOOD_A_SECOND = 600
const FLOOD_MS = 3_000

const threeSteps = workflow({ id: 'three' })
  .step('a', () => 1)
  .step('b', () => 2)
  .step('c', () => 3)

const withShards = (profile: Profile, shards: number): Deployment =>
  new Deployment(profile, { variables: { STEPWARD_SHARDS: String(shards) } })

/** The mean time from a start to its result, for runs that come one at a time, `gapMs` apart. */
function runMs(profile: Profile, shards: number, gapMs: number): Promise<number> {
  const deployment = withShards(profile, shards)
  return deployment.play(async () => {
    const { runs } = deployment.client()
    await deployment.serve([threeSteps])
    await runs.startAndWait(threeSteps)
    let totalMs = 0
    for (let count = 0; count < RUNS; count++) {
      await deployment.sleep(gapMs)
      totalMs += await deployment.time(() => runs.startAndWait(threeSteps))
    }
    return totalMs / RUNS
  })
}

/** Object requests a minute, for one worker that has got through a flood. */
function idleRequests(shards: number): Promise<number> {
  const deployment = withShards('near', shards)
  const { counts } = deployment.world
  return deployment.play(async () => {
    await deployment.serve([threeSteps])
    await deployment.finish(await deployment.startMany(threeSteps, 400))
    await deployment.sleep(5 * 60_000)
    const before = counts.requests
    await deployment.sleep(IDLE_MINUTES * 60_000)
    return (counts.requests - before) / IDLE_MINUTES
  })
}

/** The calls that the busiest Queue has in the last second of a flood. */
function busiestQueue(shards: number): Promise<number> {
  const deployment = withShards('near', shards)
  const oneStep = workflow({ id: 'one' }).step('a', () => 1)
  const calls = new Map<object, number>()
  deployment.world.faults.carry = ({ to }, deliver) => {
    if (to.kind === 'Queue') calls.set(to, (calls.get(to) ?? 0) + 1)
    return deliver()
  }
  return deployment.play(async () => {
    for (let count = 0; count < 8; count++) await deployment.serve([oneStep], { concurrency: 100 })
    const starts = []
    for (let atMs = 0; atMs < FLOOD_MS; atMs += 10) {
      if (atMs === FLOOD_MS - 1_000) calls.clear()
      starts.push(deployment.startMany(oneStep, FLOOD_A_SECOND / 100))
      await deployment.sleep(10)
    }
    const busiest = Math.max(...calls.values())
    await deployment.finish((await Promise.all(starts)).flat())
    return busiest
  })
}

async function compared(name: string, unit: string, most: number, measure: (shards: number) => Promise<number>) {
  const [one, many] = [await measure(1), await measure(MANY)]
  const detail = `${figure(many)} against ${figure(one)} ${unit}`
  return atMost(`${name} with ${MANY} shards, over that with one`, many / one, most, detail)
}

export async function measureShards(): Promise<Target[]> {
  const targets = []
  for (const profile of PROFILES) {
    targets.push(
      await compared(`${profile}: time of runs in a row`, 'ms', 1.2, (shards) => runMs(profile, shards, 0)),
      await compared(`${profile}: time of runs 7 s apart`, 'ms', 1.2, (shards) => runMs(profile, shards, 7_000)),
    )
  }
  return [
    ...targets,
    await compared("an idle worker's object requests", 'a minute', 1, idleRequests),
    await compared(`the busiest Queue's calls at ${FLOOD_A_SECOND} runs a second`, 'a second', 0.5, busiestQueue),
  ]
}
