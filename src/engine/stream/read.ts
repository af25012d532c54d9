/** Reading a run's stream, a bounded page at a time. No part of it looks at the journal. */

import { Refusal } from '../../common/errors.ts'
import { expected } from '../../common/invariant.ts'
import { describeValue } from '../../common/json.ts'
import { memberOf, type Plan, type Step } from '../../definition/plan.ts'
import type { StreamEvent, StreamPage } from '../../wire/runs.ts'
import type { RunState } from '../context.ts'
import { treeHasEnded } from '../rerun/review.ts'
import { iterates, stateOf } from '../state/lookup.ts'
import { itemsIn } from '../state/paged-list.ts'
import { currentKey, firstKey } from '../state/renames.ts'
import { type StreamWrite, skipEvents } from '../state/stream.ts'
import { bytesOf } from '../state/values.ts'

/** A page ends with the part that reaches one of these. */
const PAGE_BYTES = 512 * 1024
const PAGE_EVENTS = 2_000

const NEWEST = '[-1]'

/** The position of the part that holds the event after the first `after`. */
function partAfter({ stream }: RunState, after: number): number {
  let [low, high] = [0, stream.length - 1]
  // Followers ask for the tail, so look there first.
  for (let probe = high; low < high; probe = Math.ceil((low + high) / 2)) {
    if (expected(stream.at(probe), 'a part of the stream').after <= after) low = probe
    else high = probe - 1
  }
  return low
}

export function readWrites(run: RunState, after: number): StreamWrite[] {
  if (after >= (run.head.streamed ?? 0)) return []
  const writes: StreamWrite[][] = []
  let bytes = 0
  for (const part of itemsIn(run.stream, partAfter(run, after))) {
    if (bytes >= PAGE_BYTES || part.after - after >= PAGE_EVENTS) break
    writes.push(skipEvents(run.values.get(part.writes), Math.max(0, after - part.after)))
    bytes += bytesOf(part.writes)
  }
  return writes.flat()
}

export function readStream(run: RunState, after: number): StreamPage {
  const { streamed = 0 } = run.head
  if (after > streamed) {
    const message = `This stream has ${streamed} events, so it cannot go on after the id ${after}.`
    throw new Refusal('bad_request', message, { field: 'after' })
  }
  const events: StreamEvent[] = []
  for (const { key, attempt, chunks, child } of readWrites(run, after)) {
    const source = { run_id: child?.runId ?? run.spec.id, step_key: key, path: child?.path, attempt }
    if (!chunks) events.push({ id: after + events.length + 1, type: 'reset', ...source })
    for (const chunk of chunks ?? []) events.push({ id: after + events.length + 1, type: 'chunk', ...source, chunk })
  }
  const last_id = after + events.length
  const has_more = last_id < streamed
  return { events, last_id, has_more, ended: !has_more && treeHasEnded(run) ? run.status : undefined }
}

/** `key` with its `[-1]` resolved, and an id that no event of that step comes before. */
export function findStreamStart(run: RunState, given: string): { key: string; after: number } {
  const [outermost = '', ...inner] = given.replace(/\/$/, '').split(NEWEST)
  const asked = inner.reduce((container, rest) => `${container}[${newestIn(run, container)}]${rest}`, outermost)
  const key = currentKey(run, asked)
  // What is inside a step, such as the steps of its child run, is not in the plan.
  for (let outer = key; outer !== ''; outer = outer.slice(0, Math.max(0, outer.lastIndexOf('/')))) {
    const step = stepOrRound(run.plan, outer)
    if (!step) continue
    if (outer !== key && step.position.members.length > 0) break
    const state = stateOf(run, step)
    return { key: firstKey(run, key), after: (state ? state.streamedBefore : run.head.streamed) ?? 0 }
  }
  throw new Refusal('bad_request', `Run ${run.spec.id} has no step ${describeValue(given)}.`, { field: 'from_step' })
}

function newestIn(run: RunState, containerKey: string): number {
  const container = run.plan.findStep(currentKey(run, containerKey))
  return Math.max(0, ((container && stateOf(run, container))?.progress?.opened ?? 0) - 1)
}

/** A round has no key of its own, so `turns[3]` stands for its body. */
function stepOrRound(plan: Plan, key: string): Step | undefined {
  const [, containerKey, index] = /^(.+)\[(0|[1-9]\d{0,14})\]$/.exec(key) ?? []
  const container = containerKey === undefined ? undefined : plan.findStep(containerKey)
  return container && iterates(container.position) ? memberOf(container, Number(index)) : plan.findStep(key)
}
