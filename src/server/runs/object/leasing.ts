/** Reports and claims. Usually a result and the next lease share one commit; a ceiling or a rate takes a second. */
import { type ServedBy, servedBy } from '../../../engine/code-versions.ts'
import { clearanceNeeds, type Grant, grantLeases, type LeaseRequest } from '../../../engine/leases.ts'
import { redeem, type Ticket } from '../../../engine/offers.ts'
import { answerOf, applyReported, type Reported } from '../../../engine/results.ts'
import type { Transition } from '../../../engine/transition.ts'
import { advance } from '../../../engine/walk.ts'
import type { LeaseTerms, ReportAnswer } from '../../../wire/steps.ts'
import { planOfVersion } from '../../definitions/plans.ts'
import { askClearance, type Cleared } from './admission.ts'
import { leaseFinder } from './history.ts'
import type { RunSession } from './session.ts'

export interface Exchange {
  items?: Reported[]
  want?: Omit<LeaseRequest, 'servedBy'>
  ticket?: Ticket
  /** Set for a key that is limited to these. */
  pools?: string[]
}

export interface Exchanged extends Grant {
  answers: ReportAnswer[]
  /** What the ticket's offer still stands for. */
  remaining: number
  /** The run's newest commit, unless it has ended. */
  commit?: number
}

const NO_GRANT: Grant = { leases: [], bytes: 0, oversize: false }

export async function exchange(
  session: RunSession,
  { items = [], want: asked, ticket, pools }: Exchange,
): Promise<Exchanged> {
  const versions = otherVersions(session, asked?.terms)
  const want = asked && { ...asked, servedBy: versions && (await servedByNewer(session, versions)) }
  let grant = NO_GRANT
  let remaining = 0
  const finish = (tx: Transition, cleared?: Cleared): void => {
    const clearance = cleared?.at(tx.now)
    // A claim that raced this one may have been told to wait, but these permits are good.
    for (const key of clearance?.permits.keys() ?? []) tx.run.holds.delete(key)
    if (want) grant = grantLeases(tx, want, clearance)
    for (const [key, waitMs] of tx.run.ended ? [] : (cleared?.waits ?? [])) tx.run.holds.set(key, tx.now + waitMs)
    advance(tx)
    if (ticket) remaining = redeem(tx, ticket, grant.leases.length)
  }
  const { verdicts, needs } = session.apply(
    (tx) => {
      const findLease = leaseFinder(session.log, tx)
      const verdicts = items.map((item) => applyReported(tx, item, findLease, pools))
      advance(tx)
      const needs = want && clearanceNeeds(tx, want)
      if (!needs) finish(tx)
      return { verdicts, needs }
    },
    { quiet: true },
  )
  if (needs) {
    const cleared = await askClearance(session, needs)
    session.apply((tx) => finish(tx, cleared))
  } else session.courier.pump()
  const commit = session.run.ended ? undefined : session.log.last
  await session.catchUp().catch((error: unknown) => {
    if (grant.leases.length === 0) throw error
    // Leases that never reached their worker would count as lost. The offer stays, so the next claim tries the Catalog again.
    remaining = Math.max(remaining, 1)
  })
  return { ...grant, remaining, commit, answers: verdicts.map((verdict) => answerOf(session.run, verdict)) }
}

/** The versions whose code the worker has, if it says so and the run's own is not among them. */
function otherVersions({ run }: RunSession, { versions = {} }: Partial<LeaseTerms> = {}): number[] | undefined {
  const { definitionId, version } = run.spec
  const own = Object.hasOwn(versions, definitionId) ? versions[definitionId] : undefined
  return own?.includes(version) ? undefined : own
}

/** A version that cannot be read just now serves nothing, and the results beside the request still count. */
async function servedByNewer({ run, platform }: RunSession, versions: number[]): Promise<ServedBy> {
  const { project, definitionId, version: own } = run.spec
  const newer = versions.filter((version) => version > own).sort((a, b) => b - a)
  const read = await Promise.allSettled(
    newer.map(async (version) => ({ version, plan: await planOfVersion(platform, project, definitionId, version) })),
  )
  return servedBy(
    run.plan,
    read.flatMap((result) => (result.status === 'fulfilled' ? [result.value] : [])),
  )
}
