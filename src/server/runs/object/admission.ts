/** Asking the runs above, and the Gates of rate limits, before a lease. With no answer, nothing is admitted. */
import { fingerprint } from '../../../common/hash.ts'
import type { Admission, AdmissionNeeds } from '../../../engine/index.ts'
import { gateOf } from '../../limits/client.ts'
import { reportTotals } from './family.ts'
import type { RunSession } from './session.ts'

const LEAST_SLACK_MS = 100
const MOST_SLACK_MS = 10_000

/** How long each run has found that its permits need to stay good. */
const slackOf = new WeakMap<RunSession, number>()

/**
 * A permit is good for `slackMs` from the asking and is counted until that plus `per_ms`, so the limit holds for the
 * leases themselves, however long the answer took. The result says what still holds at the moment of leasing.
 */
export async function askAdmission(session: RunSession, needs: AdmissionNeeds): Promise<(now: number) => Admission> {
  const { run, platform } = session
  const steps = needs.ceilings ? await countSteps(session) : 0
  // A slow rate meets a cold Gate and a run that has forgotten what it learnt, and can spare the time.
  const shortestMs = Math.min(...[...needs.rates.values()].map(({ perMs }) => perMs))
  const slackMs = Math.min(Math.max(slackOf.get(session) ?? 0, shortestMs / 10, LEAST_SLACK_MS), MOST_SLACK_MS)
  const askedAt = platform.now()
  const permits = new Map<string, number>()
  const waits = new Map<string, number>()
  await Promise.allSettled(
    [...needs.rates].map(async ([key, rate]) => {
      const { granted, waitMs } = await gateOf(platform, fingerprint('rate', run.spec.project, key)).permit({
        ...rate,
        slackMs,
      })
      if (granted > 0) permits.set(key, granted)
      if (waitMs) waits.set(key, waitMs)
    }),
  )
  return (now) => {
    if (now - askedAt <= slackMs) return { steps, permits, waits }
    slackOf.set(session, 2 * (now - askedAt))
    return { steps, permits: new Map(), waits }
  }
}

/** How many of this tree's steps every run above has now counted. */
async function countSteps(session: RunSession): Promise<number> {
  const { steps } = session.run.head
  const pending = session.outbox.messages.get('totals')
  if (!(await reportTotals(session).catch(() => false))) return 0
  if (pending) session.sender.acknowledge(pending)
  return steps
}
