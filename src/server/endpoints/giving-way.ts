/** A call goes on to its run's next steps. While its endpoint is full, it ends early if a waiting run should go first. */
import { LRUCache } from 'lru-cache'
import { MAX_REPORT_ITEMS, type ReportReply } from '../../wire/steps.ts'
import type { Rivals } from '../dispatch/client.ts'
import { Fronts } from '../dispatch/fronts.ts'
import { type Platform, perIsolate } from '../platform/ports.ts'
import type { Permit } from './client.ts'
import type { CallClaims } from './token.ts'

/** A call that is shorter frees its slot soon enough, and costs the Queue nothing. */
const LOOK_EVERY_MS = 500

/** By call, when this isolate next looks at the Queues for it. */
const nextLookOf = perIsolate(() => new LRUCache<string, number>({ max: 2_000 }))

export function lookLater(platform: Platform, { callId, fullFor }: CallClaims & Permit): void {
  if (fullFor) nextLookOf(platform).set(callId, platform.now() + LOOK_EVERY_MS)
}

export async function reportGivingWay(
  platform: Platform,
  grant: CallClaims & Permit,
  report: (rivals?: Rivals) => Promise<ReportReply>,
): Promise<ReportReply> {
  const { project, callId, fullFor } = grant
  if (!fullFor || platform.now() < (nextLookOf(platform).get(callId) ?? 0)) return report()
  const fronts = await new Fronts(platform, project, fullFor).highest()
  const reply = await report(fronts.length > 0 ? { fronts, slots: MAX_REPORT_ITEMS } : undefined)
  // The slot comes free only when all of the call's bodies have given way.
  if (fronts.length === 0 || reply.leases.length > 0) lookLater(platform, grant)
  return reply
}
