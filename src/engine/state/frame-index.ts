import { type Plan, type Position, parentOf } from '../../definition/plan.ts'
import { eventsOf } from '../../definition/tree.ts'
import { Groups } from './groups.ts'
import type { Frame } from './types/steps.ts'

/** A stop has to reach them all in one commit, and they must fit in memory. */
const MAX_LIVE_ITEMS = 10_000
const MAX_LIVE_NODES = 40_000

export const isLive = (frame: Frame | undefined): frame is Frame =>
  frame?.status === 'running' || frame?.undoing === true

export const dueAtOf = (frame: Frame | undefined): number =>
  frame?.wait?.expiring ? Infinity : (frame?.dueAt ?? Infinity)

/** Whether a container has members that are still to begin. */
export function hasMore({ status, stop, progress }: Frame): boolean {
  if (status !== 'running' || stop || !progress) return false
  const { opened, total, halted, winner, rejoins = 0 } = progress
  return opened < total && (opened < rejoins || (!halted && winner === undefined))
}

/** Whether a `foreach` is below its own limit of items under way. */
export function hasRoom({ node, serial, lastSerial }: Position, frame: Frame | undefined): boolean {
  if (node.kind !== 'foreach' || !frame?.progress || !hasMore(frame) || frame.dueAt !== undefined) return false
  const limit = Math.min(node.concurrency ?? Infinity, MAX_LIVE_ITEMS, MAX_LIVE_NODES / (lastSerial - serial))
  return frame.progress.opened - frame.progress.ended < limit
}

export const nameOfKeyedWait = (bodyKey: string | undefined, event: unknown, key: unknown): string =>
  JSON.stringify([bodyKey, event, String(key)])

/** Lookups over the live frames, rebuilt on wake, so that no transition has to walk them all. */
export class FrameIndex {
  /** By a container's key, the keys of its members that have not ended. */
  readonly liveMembers = new Groups<string>()
  /** By event name, the keys of the open waits. */
  readonly waits = new Groups<string>()
  /** By `nameOfKeyedWait`, the keys of the open waits from code that have a key. */
  readonly keyedWaits = new Groups<string>()
  /** By node id, the keys of the `foreach` frames that have room for another item. */
  readonly withRoom = new Groups<string>()
  /** The keys of the frames that have a `dueAt`. */
  readonly timed = new Set<string>()
  readonly #plan: Plan

  constructor(plan: Plan) {
    this.#plan = plan
  }

  update(key: string, before: Frame | undefined, after: Frame | undefined): void {
    if (!isLive(before) && !isLive(after)) return
    const step = this.#plan.step(key, (after ?? before)?.code)
    const { node, position } = step
    const parent = isLive(before) === isLive(after) ? undefined : parentOf(step)
    if (parent) this.liveMembers.toggle(parent.key, key, isLive(after))
    if (node.kind === 'wait_event')
      for (const event of eventsOf(node)) this.waits.toggle(event, key, after?.wait !== undefined)
    if (node.kind === 'wait_event' && position.fromCode && node.key)
      this.keyedWaits.toggle(nameOfKeyedWait(parentOf(step)?.key, node.event, node.key), key, after?.wait !== undefined)
    if (node.kind === 'foreach') this.withRoom.toggle(node.id, key, hasRoom(position, after))
    if (after?.dueAt === undefined) this.timed.delete(key)
    else this.timed.add(key)
  }
}
