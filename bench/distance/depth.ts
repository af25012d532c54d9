/** How deep calls between objects nest while a backlog drains behind a concurrency limit. Cloudflare allows 16. */
import { workflow } from '../../src/sdk/index.ts'
import type { Profile } from '../../src/testing/memory/distance.ts'
import { atMost, type Target } from '../targets.ts'
import { Deployment, PROFILES } from './deployment.ts'

const RUNS = 100
const SLOTS = 5

/** Steps in the engine's Worker end soonest, so there the most runs hand their slots on at once. */
function deepestCall(profile: Profile): Promise<number> {
  const deployment = new Deployment(profile)
  const limited = workflow({ id: 'limited', limits: { concurrency: { max: SLOTS } } }).step('a', () => 1)
  let deepest = 0
  deployment.world.faults.carry = ({ depth }, deliver) => {
    deepest = Math.max(deepest, depth)
    return deliver()
  }
  return deployment.play(async () => {
    await deployment.embed([limited])
    await deployment.finish(await deployment.startMany(limited, RUNS))
    return deepest
  })
}

export async function measureDepth(): Promise<Target[]> {
  const targets = []
  for (const profile of PROFILES)
    targets.push(
      atMost(`${profile}: deepest call, for ${RUNS} runs behind ${SLOTS} slots`, await deepestCall(profile), 4),
    )
  return targets
}
