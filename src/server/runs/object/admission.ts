/** Asking the runs above, and the Gates of rate limits, before a lease. With no answer, nothing is cleared. */
import { fingerprint } from '../../../common/hash.ts'
import type { Clearance, ClearanceNeeds } from '../../../engine/leases.ts'
import { gateOf } from '../../limits/client.ts'
import { carryTally } from './deliveries.ts'
import type { RunSession } from './session.ts'

const LEAST_SLACK_MS = 100
const MOST_SLACK_MS = 10_000

/** How long each run has found that its permits need to stay good. */
const slackOf = new WeakMap<RunSession, number>()

export interface Cleared {
  /** What still holds at the moment of leasing. */
  at(now: number): Clearance
  /** Rate keys that gave less than was asked, and how long until they have more. */
  waits: Map<string, number>
}

/**
 * A permit is good for `slackMs` from the asking and is counted until that plus `per_ms`, so the limit holds for the
 * leases themselves, however long the answer took.
 */
export async function askClearance(session: RunSession, needs: ClearanceNeeds): Promise<Cleared> {
  const { run, platform } = session
  const steps = needs.ceilings ? await countSteps(session) : 0
  // A slow rate meets a cold Gate and a run that has forgotten what it learnt, and can spare the time.
  const shortestMs = Math.min(...[...needs.rates.values()].map(({ rate }) => rate.per_ms))
  const slackMs = Math.min(Math.max(slackOf.get(session) ?? 0, shortestMs / 10, LEAST_SLACK_MS), MOST_SLACK_MS)
  const askedAt = platform.now()
  const permits = new Map<string, number>()
  const waits = new Map<string, number>()
  await Promise.allSettled(
    [...needs.rates].map(async ([key, { rate, count }]) => {
      const gate = gateOf(platform, fingerprint('rate', run.spec.project, key))
      const { granted, waitMs } = await gate.permit({ count, max: rate.max, perMs: rate.per_ms, slackMs })
      if (granted > 0) permits.set(key, granted)
      if (waitMs) waits.set(key, waitMs)
    }),
  )
  const at = (now: number): Clearance => {
    if (now - askedAt <= slackMs) return { steps, permits }
    slackOf.set(session, 2 * (now - askedAt))
    return { steps, permits: new Map() }
  }
  return { at, waits }
}

/** How many of this tree's steps every run above has now counted. */
async function countSteps(session: RunSession): Promise<number> {
  const { run, courier } = session
  const { steps } = run.head
  const pending = run.outbox.get('tally')
  if (!(await carryTally(session).catch(() => false))) return 0
  if (pending) courier.acknowledge('tally', pending)
  return steps
}
