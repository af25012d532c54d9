import { expected } from '../../../common/invariant.ts'
import { ownNotUndone } from '../../../engine/index.ts'
import { briefOutcome, MAX_NOT_UNDONE } from '../../alerts/incidents.ts'
import { fileSummary } from '../../catalog/client.ts'
import { OVERDUE_MS } from '../../platform/alarms.ts'
import type { PostedOf } from './outbox.ts'
import type { Receipt } from './sender.ts'
import { type RunSession, TICK } from './session.ts'

export async function sendSummary(session: RunSession, message: PostedOf<'summary'>): Promise<Receipt> {
  const { run, outbox, platform } = session
  const { revision, urgent, erases, postedAt } = message
  const { dueAt, exact } = expected(outbox.notes.listing, 'the listing')
  const knowsOfErasure = outbox.notes.userErased !== undefined || undefined
  const mayHaveFailures = run.undone.length > 0 && (run.ended || outbox.notes.undone?.failed)
  const notUndone = mayHaveFailures ? ownNotUndone(run, MAX_NOT_UNDONE).map(briefOutcome) : undefined
  const summary = { run: session.summary(), revision, dueAt, exact, urgent, erases, knowsOfErasure, notUndone }
  const sentAt = platform.now()
  const { userErasedAgoMs } = await fileSummary(platform, run.spec.shard, summary)
  if (userErasedAgoMs === undefined || outbox.notes.userErased !== undefined || outbox.notes.erasure) return 'done'

  // The Catalog answered between `sentAt` and now, which places the erasure on this clock whatever its own says.
  const beganBefore = run.spec.createdAt < sentAt - userErasedAgoMs
  const beganAfter = run.spec.createdAt >= platform.now() - userErasedAgoMs
  // A quicker call may tell. If none does, the two came at once, and the run is kept.
  if (!beganBefore && !beganAfter && platform.now() - postedAt < OVERDUE_MS) return 'later'
  session.apply(TICK, {
    amend(now) {
      outbox.notes.userErased = beganBefore
      outbox.post({ type: 'summary' }, now)
    },
  })
  return 'done'
}
