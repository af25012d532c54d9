/** A run's commits hold its spans, so for an export it stores only how far it has come. */
import { expected } from '../../../common/invariant.ts'
import { exporterOf } from '../../traces/client.ts'
import { hasCollector } from '../../traces/collector.ts'
import { readExportedSpans } from './history.ts'
import type { PostedOf } from './outbox.ts'
import type { Receipt } from './sender.ts'
import { type RunSession, TICK } from './session.ts'

export async function exportSpans(session: RunSession, { erases, mayOvertake }: PostedOf<'spans'>): Promise<Receipt> {
  const { run, outbox, platform } = session
  const exporter = exporterOf(platform, run.spec.project, run.spec.shard)
  const owner = { runId: run.spec.id, createdAt: run.spec.createdAt }
  if (erases) return exporter.erase({ ...owner, mayOvertake }).then(() => 'done')
  if (!hasCollector(platform)) return 'done'
  const { cursor, owed } = expected(outbox.notes.spans, 'the export')
  const { spans, next, hasMore } = readExportedSpans(session, cursor)
  // It waits in either case, since the commit that is sending this message has not finished.
  await (spans.length > 0 && exporter.add({ ...owner, name: `${cursor ?? 0}-${next}`, spans }))
  if (outbox.notes.erasure) return 'done'
  session.apply(TICK, {
    amend(now) {
      const notes = expected(outbox.notes.spans, 'the export')
      outbox.notes.spans = { ...notes, cursor: next }
      // In this commit, or a later wake of an ended run would send it again.
      outbox.messages.delete('spans')
      if (hasMore || notes.owed > owed) outbox.post({ type: 'spans', delayed: !hasMore }, now)
    },
  })
  return 'done'
}
