import type { Entry, Transitioned } from '../../../engine/index.ts'
import type { Platform } from '../../platform/ports.ts'
import { hasCollector } from '../../traces/collector.ts'
import type { RunLog, StoredRun } from './log.ts'

const endsSpan = (entry: Entry): boolean =>
  'ended' in entry || entry.kind === 'container_ended' || entry.kind === 'run_ended'

/** Has the spans of the commit that is being made exported, if there is a collector and the run's trace is sampled. */
export function oweSpans(
  { run, outbox, log, platform }: StoredRun & { log: RunLog; platform: Platform },
  { journal, spans }: Transitioned<unknown>,
  now: number,
): void {
  if (spans.length === 0 && !journal.some(endsSpan)) return
  if (outbox.notes.erasure || run.spec.caller?.sampled === false || !hasCollector(platform)) return
  outbox.notes.spans = { ...outbox.notes.spans, owed: log.last + 1 }
  if (!outbox.messages.get('spans')) outbox.post({ type: 'spans', delayed: true }, now)
}
