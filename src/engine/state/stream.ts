/** A run's stream as it is stored. */
import type { Json } from '../../common/json-types.ts'
import type { Ref } from './values.ts'

/** Events of one attempt that follow each other: its chunks or, with none, one `reset`. */
export interface StreamWrite {
  key: string
  attempt: number
  chunks?: Json[]
  /** For a step of a run under this one: that run, and the step's key as seen from here. */
  child?: { runId: string; path: string }
}

/** Writes that are stored as one value. */
export interface StreamPart {
  /** How many events come before it. */
  after: number
  writes: Ref<StreamWrite[]>
}

export const eventsIn = ({ chunks }: StreamWrite): number => chunks?.length ?? 1

/** Without their first `count` events. */
export function skipEvents(writes: StreamWrite[], count: number): StreamWrite[] {
  let left = count
  return writes.flatMap((write) => {
    const skipped = Math.min(left, eventsIn(write))
    left -= skipped
    if (skipped === eventsIn(write)) return []
    return skipped > 0 ? { ...write, chunks: write.chunks?.slice(skipped) } : write
  })
}
