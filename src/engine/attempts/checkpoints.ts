/** Only a step's newest checkpoint is ever read, so only that one is kept. */
import type { Json } from '../../common/json-types.ts'
import { keptFor } from '../rerun/kept.ts'
import type { RunRecords } from '../state/run-records.ts'
import type { LiveAttempt } from '../state/types/attempts.ts'
import type { Ref } from '../state/values.ts'

export function saveCheckpoint(run: RunRecords, attempt: LiveAttempt, value: Json): Ref<Json> {
  return run.values.replace(ownCheckpoint(run, attempt), value)
}

/** For a step that has succeeded. */
export function discardCheckpoint(run: RunRecords, attempt: LiveAttempt): void {
  run.values.discard(ownCheckpoint(run, attempt))
}

/** One that came from the run that this one retries is also on the list of what was kept. */
function ownCheckpoint(run: RunRecords, { key, checkpoint }: LiveAttempt): Ref<Json> | undefined {
  const isKept = checkpoint && JSON.stringify(checkpoint) === JSON.stringify(keptFor(run, key)?.checkpoint)
  return isKept ? undefined : checkpoint
}
