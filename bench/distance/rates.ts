/** How much of a rate limit is delivered when there is more work than it allows. */
import type { Workflow } from '../../src/sdk/builder/workflow.ts'
import { workflow } from '../../src/sdk/index.ts'
import type { Profile } from '../../src/testing/memory/distance.ts'
import { atLeast, atMost, type Target } from '../targets.ts'
import { Deployment, PROFILES } from './deployment.ts'

export interface Load {
  profile: Profile
  place: keyof typeof PLACES
  /** The steps are shared equally among this many runs. */
  runs: number
  steps: number
  rate: { max: number; perMs: number }
  clockOffsetsMs?: number[]
}

const PLACES = {
  'a worker': (deployment: Deployment, flow: Workflow) => deployment.serve([flow]),
  'the engine': (deployment: Deployment, flow: Workflow) => deployment.embed([flow]),
  'an endpoint': (deployment: Deployment, flow: Workflow) => deployment.push([flow]),
}

const TEN_A_SECOND = { max: 10, perMs: 1_000 }

const mostWithin = (times: number[], spanMs: number): number =>
  Math.max(...times.map((from) => times.filter((time) => time >= from && time < from + spanMs).length))

/** `share`: leases after the first period's, over what the rate allows in their time. `peak`: the most in any period. */
export function deliver({ profile, place, runs, steps, rate, clockOffsetsMs }: Load) {
  const deployment = new Deployment(profile, { clockOffsetsMs })
  const { world } = deployment
  const begun: number[] = []
  const flow = workflow({ id: 'limited' }).foreach('each', { over: 'input' }, (item) =>
    item.step('call', () => void begun.push(world.clock.now()), { rate: { key: 'api', ...rate } }),
  )
  return deployment.play(async () => {
    await PLACES[place](deployment, flow)
    const runIds = await deployment.startMany(flow, runs, Array(steps / runs).fill(0))
    await deployment.finish(runIds)
    const leased: number[] = []
    for (const runId of runIds) {
      const { attempts } = await deployment.client().runs.get(runId, { limit: 1_000 })
      const { clockOffsetMs } = world.object('Run', runId)
      for (const { started_at } of attempts) if (started_at) leased.push(Date.parse(started_at) - clockOffsetMs)
    }
    if (leased.length !== steps) throw new Error(`${leased.length} of ${steps} steps were leased`)
    const allowed = ((Math.max(...leased) - Math.min(...leased)) / rate.perMs) * rate.max
    return {
      share: (steps - rate.max) / allowed,
      peak: mostWithin(leased, rate.perMs),
      peakOfBodies: mostWithin(begun, rate.perMs),
    }
  })
}

/** How long four new runs take behind 200 that waited for a rate of two a second, and were cancelled. */
function afterCancelsMs(profile: Profile): Promise<number> {
  const deployment = new Deployment(profile)
  const flow = workflow({ id: 'limited' }).step('call', () => 1, { rate: { key: 'api', max: 2, perMs: 1_000 } })
  return deployment.play(async () => {
    const { runs } = deployment.client()
    await deployment.serve([flow])
    const cancelled = await deployment.startMany(flow, 200)
    await deployment.sleep(10_000)
    const behind = await deployment.startMany(flow, 4)
    await deployment.sleep(2_000)
    await Promise.all(cancelled.map((runId) => runs.cancel(runId).catch(() => {})))
    return deployment.time(() => deployment.finish(behind))
  })
}

export async function measureRates(): Promise<Target[]> {
  const targets = []
  const peaks = []
  for (const profile of PROFILES) {
    for (const place of Object.keys(PLACES) as Load['place'][]) {
      for (const runs of [300, 1]) {
        const { share, peak, peakOfBodies } = await deliver({ profile, place, runs, steps: 300, rate: TEN_A_SECOND })
        const name = `${profile}: share of 10 a second, for ${runs === 1 ? 'one run' : `${runs} runs`} on ${place}`
        targets.push(atLeast(name, share, 0.9))
        peaks.push(peak, peakOfBodies)
      }
    }
    const waitedMs = await afterCancelsMs(profile)
    targets.push(atMost(`${profile}: ms for 4 runs at 2 a second, once those ahead are cancelled`, waitedMs, 5_000))
  }
  return [...targets, atMost('the most leases or bodies in any second, at 10 a second', Math.max(...peaks), 10)]
}
