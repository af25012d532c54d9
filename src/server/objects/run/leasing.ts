/** Reports and claims. Usually a result and the next lease share one commit; a ceiling or a rate takes a second. */
import { fingerprint } from '../../../definition/hash.ts'
import type { Rate } from '../../../definition/types.ts'
import {
  type Clearance,
  type ClearanceNeeds,
  clearanceNeeds,
  type Grant,
  grantLeases,
  type LeaseRequest,
} from '../../../engine/leases.ts'
import { redeem, type Ticket } from '../../../engine/offers.ts'
import { answerOf, applyReported, type Reported } from '../../../engine/results.ts'
import type { Transition } from '../../../engine/transition.ts'
import { advance } from '../../../engine/walk.ts'
import type { ReportAnswer } from '../../../protocol/steps.ts'
import { gateOf } from '../../addresses.ts'
import { carryTally } from './errands.ts'
import { leaseFinder } from './history.ts'
import type { RunSession } from './session.ts'

export interface Exchange {
  items?: Reported[]
  want?: LeaseRequest
  ticket?: Ticket
}

export interface Exchanged extends Grant {
  answers: ReportAnswer[]
  /** What the ticket's offer still stands for. */
  remaining: number
  /** The run's newest commit, unless it has ended. */
  commit?: number
}

const NO_GRANT: Grant = { leases: [], bytes: 0, oversize: false }

export async function exchange(session: RunSession, { items = [], want, ticket }: Exchange): Promise<Exchanged> {
  let grant = NO_GRANT
  let remaining = 0
  const finish = (tx: Transition, clearance?: Clearance): void => {
    if (want) grant = grantLeases(tx, want, clearance)
    advance(tx)
    if (ticket) remaining = redeem(tx, ticket, grant.leases.length)
  }
  const { verdicts, needs } = session.apply(
    (tx) => {
      const findLease = leaseFinder(session.log, tx)
      const verdicts = items.map((item) => applyReported(tx, item, findLease))
      advance(tx)
      const needs = want && clearanceNeeds(tx, want)
      if (!needs) finish(tx)
      return { verdicts, needs }
    },
    { quiet: true },
  )
  if (needs) {
    const cleared = await askClearance(session, needs)
    session.apply((tx) => finish(tx, cleared(tx)))
  } else session.courier.pump()
  const commit = session.run.ended ? undefined : session.log.last
  await session.catchUp()
  return { ...grant, remaining, commit, answers: verdicts.map((verdict) => answerOf(session.run, verdict)) }
}

/** If an answer fails to come, nothing is cleared and the attempts stay on offer. */
async function askClearance(session: RunSession, needs: ClearanceNeeds): Promise<(tx: Transition) => Clearance> {
  const { run, courier } = session
  const { steps } = run.head
  const pending = run.outbox.get('tally')
  const counted = !needs.ceilings || (await carryTally(session).catch(() => false))
  if (needs.ceilings && counted && pending) courier.acknowledge('tally', pending)
  const permits = counted
    ? await Promise.all([...needs.rates].map(([key, { rate, count }]) => askPermits(session, key, rate, count)))
    : []
  return (tx) => ({
    steps: needs.ceilings && counted ? steps : 0,
    permits: new Map(permits.map((use) => use(tx))),
  })
}

/** How long each session has found that a permit needs to stay good. */
const slackOfSession = new WeakMap<RunSession, number>()
const LEAST_SLACK_MS = 100
const MOST_SLACK_MS = 10_000

/**
 * A permit is good for `slackMs` from the asking and is counted until that plus `per_ms`, so the limit holds for the
 * leases themselves, however long the answer took.
 */
async function askPermits(
  session: RunSession,
  key: string,
  rate: Rate,
  count: number,
): Promise<(tx: Transition) => [string, number]> {
  const { platform, run } = session
  const slackMs = slackOfSession.get(session) ?? LEAST_SLACK_MS
  const askedAt = platform.now()
  const gate = gateOf(platform, fingerprint('rate', run.spec.project, key))
  const answer = await gate.permit({ count, max: rate.max, perMs: rate.per_ms, slackMs }).catch(() => undefined)
  return ({ now }) => {
    if (answer?.waitMs && !run.ended) run.holds.set(key, now + answer.waitMs)
    if (now - askedAt <= slackMs) return [key, answer?.granted ?? 0]
    slackOfSession.set(session, Math.min(2 * (now - askedAt), MOST_SLACK_MS))
    return [key, 0]
  }
}
