/** Adding to a run's stream: what its bodies write, and what its children pass on. */

import type { ErrorBody } from '../../common/errors.ts'
import { jsonBytes } from '../../common/json.ts'
import type { ReportItem } from '../../wire/steps.ts'
import type { Transition } from '../context.ts'
import { hasMadeSteps } from '../state/made-steps.ts'
import { firstKey } from '../state/renames.ts'
import { eventsIn, type StreamWrite, skipEvents } from '../state/stream.ts'
import type { LiveAttempt } from '../state/types/attempts.ts'

/** A reader parses a part whole. One of this size also fits in its commit's own row. */
const PART_BYTES = 60_000
const PART_EVENTS = 1_000

/** What a child's stream holds after its first `after` events. */
export interface ChildStream {
  key: string
  after: number
  writes: StreamWrite[]
}

/** A reader that has chunks of a step must know its `reset` by the same key, so a rename does not show here. */
function write({ run, writes }: Transition, added: StreamWrite): void {
  writes.push(added.child ? added : { ...added, key: firstKey(run, added.key) })
  run.head.streamed = (run.head.streamed ?? 0) + eventsIn(added)
}

/** Takes those of a report's chunks that are new. */
export function takeChunks<Attempt extends LiveAttempt>(
  tx: Transition,
  attempt: Attempt,
  item: ReportItem,
): { attempt: Attempt; refusal?: ErrorBody } {
  if (!('chunks' in item) || !item.chunks) return { attempt }
  const { key, chunks: stored = 0 } = attempt
  const { chunk_offset: offset = 0 } = item
  if (offset > stored) {
    const message = `chunk_offset is ${offset}, but the engine has ${stored} chunks of this lease. Send the missing ones first.`
    return { attempt, refusal: { error: 'bad_request', message, field: 'chunk_offset' } }
  }
  const chunks = item.chunks.slice(stored - offset)
  if (chunks.length === 0) return { attempt }
  write(tx, { key, attempt: attempt.attempt, chunks })
  const counted = { ...attempt, chunks: stored + chunks.length }
  tx.run.attempts.set(key, counted)
  return { attempt: counted }
}

/**
 * A body numbers its chunks from 0 under each lease, and this is how many of them will be passed over. One that has made
 * steps from code writes the same again between them. Any other may write something else, so its earlier chunks are void.
 */
export function chunksForNewLease(tx: Transition, { key, attempt, chunks }: LiveAttempt): number | undefined {
  if (!chunks || hasMadeSteps(tx.run, key)) return chunks
  write(tx, { key, attempt })
  return undefined
}

/** Answers how many of the child's events this run now has, or `null` if it wants no more. */
export function receiveChildStream(tx: Transition, { key, after, writes }: ChildStream): number | null {
  const child = tx.run.children.get(key)
  if (!child) return null
  let { streamed = 0 } = child
  for (const fresh of after > streamed ? [] : skipEvents(writes, streamed - after)) {
    const { runId, path } = fresh.child ?? { runId: child.runId, path: fresh.key }
    write(tx, { ...fresh, child: { runId, path: `${firstKey(tx.run, key)}/${path}` } })
    streamed += eventsIn(fresh)
  }
  if (streamed > (child.streamed ?? 0)) tx.run.children.set(key, { ...child, streamed })
  return streamed
}

/** Stores all that the transition has written. */
export function storeWrites({ run, writes, effects }: Transition): void {
  if (writes.length === 0) return
  let after = writes.reduce((count, added) => count - eventsIn(added), run.head.streamed ?? 0)
  for (const part of partsOf(writes)) {
    run.stream.push({ after, writes: run.values.put(part.writes) })
    after += part.events
  }
  if (run.spec.parent) effects.push({ type: 'stream' })
}

function* partsOf(writes: StreamWrite[]): Generator<{ writes: StreamWrite[]; events: number }> {
  let part = { writes: [] as StreamWrite[], events: 0, bytes: 0 }
  for (const { chunks, ...source } of writes) {
    const sourceBytes = jsonBytes({ ...source, chunks: [] })
    let open: StreamWrite | undefined
    for (const chunk of chunks ?? [null]) {
      const bytes = jsonBytes(chunk) + 1
      if (part.events === PART_EVENTS || (part.events > 0 && part.bytes + sourceBytes + bytes > PART_BYTES)) {
        yield part
        part = { writes: [], events: 0, bytes: 0 }
        open = undefined
      }
      if (!open) {
        open = chunks ? { ...source, chunks: [] } : source
        part.writes.push(open)
        part.bytes += sourceBytes
      }
      open.chunks?.push(chunk)
      part.events++
      part.bytes += bytes
    }
  }
  yield part
}
