/** What more shards cost a deployment that does not need them. */
import { workflow } from '../../src/sdk/index.ts'
import type { Profile } from '../../src/testing/memory/distance.ts'
import { figure } from '../harness/markdown.ts'
import { atMost, type Target } from '../targets.ts'
import { Deployment, PROFILES } from './deployment.ts'

const MANY = 48
const RUNS = 20
const IDLE_MINUTES = 10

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

/** Object requests a minute, for one worker whose work is done. */
function idleRequests(shards: number): Promise<number> {
  const deployment = withShards('near', shards)
  const { counts } = deployment.world
  return deployment.play(async () => {
    const { runs } = deployment.client()
    await deployment.serve([threeSteps])
    await Promise.all(Array.from({ length: 100 }, () => runs.startAndWait(threeSteps)))
    await deployment.sleep(5 * 60_000)
    const before = counts.requests
    await deployment.sleep(IDLE_MINUTES * 60_000)
    return (counts.requests - before) / IDLE_MINUTES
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
  return [...targets, await compared("an idle worker's object requests", 'a minute', 1, idleRequests)]
}
