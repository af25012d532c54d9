import type { Json } from '../../common/json-types.ts'
import { Records, replayTables, snapshotTables } from '../../common/records.ts'
import type { Plan, Step } from '../../definition/plan.ts'
import type { RunStatus } from '../../wire/runs.ts'
import { AttemptIndex } from './attempt-index.ts'
import { deadlineOf } from './attempt-rules.ts'
import { dueAtOf, FrameIndex } from './frame-index.ts'
import { Groups } from './groups.ts'
import { PagedList } from './paged-list.ts'
import { SlotIndex } from './slot-index.ts'
import type { StreamPart } from './stream.ts'
import { type Timer, Timers } from './timers.ts'
import type { LiveAttempt, LostCharge } from './types/attempts.ts'
import type { Child, Head, Signal, Spec } from './types/run.ts'
import type { Frame, Iteration, Kept, LeftByOther, MadeStep, Undo, Undone } from './types/steps.ts'
import type { Ref, Values } from './values.ts'

/** A run in memory. Its size follows what is live, not what has happened. */
export class RunRecords {
  /** Only `become` and `respecify` replace it, the plan, the indexes and the timers. */
  spec: Spec
  readonly head: Head
  plan: Plan
  readonly values: Values

  /** By step key, as are `attempts` and `children`. */
  readonly frames = new Records<Frame>((key, before, after) => {
    this.frameIndex.update(key, before, after)
    this.timers.move('frame', key, dueAtOf(before), dueAtOf(after))
  })
  readonly attempts = new Records<LiveAttempt>((key, before, after) => {
    this.attemptIndex.update(before, after)
    this.slotIndex.update(before, after)
    this.timers.move('attempt', key, deadlineOf(this.plan, before), deadlineOf(this.plan, after))
  })
  readonly children = new Records<Child>()
  /** Until when a rate key has nothing to give. */
  readonly holds = new Records<number>((key, before, after) => {
    this.attemptIndex.holdBack(key, after !== undefined)
    this.slotIndex.holdChanged(key)
    this.timers.move('hold', key, before ?? Infinity, after ?? Infinity)
  })
  /** By request, the concurrency key of each slot whose return its Gate has not acknowledged. */
  readonly returnedSlots = new Records<string>((request, before, after) =>
    this.returnedByKey.toggle(after ?? before ?? '', Number(request), after !== undefined),
  )
  /** Until when a worker is kept off a node that it could not serve. */
  readonly refusals = new Records<number>()
  /** By lease token. */
  readonly charges = new Records<LostCharge>()
  /** Parked, oldest first. */
  readonly signals = new Records<Signal<Ref<Json>>>()
  /** By a digest of their content: signals with no id whose sender may not have been answered. */
  readonly unanswered = new Records<{ id: string; at: number }>()
  /** By step key: what was chosen through an approval link before the wait opened. */
  readonly choices = new Records<{ choice: string; at: number }>()
  /** What the run's tokens and links are signed with. It is a record, so that only snapshots repeat it. */
  readonly secrets = new Records<string>()
  /** By the id of a run that this one retries: see `OriginIds`. */
  readonly originIds = new Records<[string, string][]>()
  /** The records of every `PagedList`. */
  readonly lists = new Records<unknown>()

  /** All that is stored, by the name that it is stored under. */
  readonly tables = {
    frames: this.frames,
    attempts: this.attempts,
    children: this.children,
    holds: this.holds,
    returnedSlots: this.returnedSlots,
    refusals: this.refusals,
    charges: this.charges,
    signals: this.signals,
    unanswered: this.unanswered,
    choices: this.choices,
    secrets: this.secrets,
    originIds: this.originIds,
    lists: this.lists,
  }

  readonly undo: PagedList<Undo>
  readonly undone: PagedList<Undone>
  readonly leftByOthers: PagedList<LeftByOther>
  readonly childIds: PagedList<string>
  /** Children that were stopped before they began, after their step had ended. */
  readonly unborn: PagedList<string>
  readonly kept: PagedList<Kept>
  /** Hashes of the ids of the signals that were accepted. */
  readonly signalIds: PagedList<string>
  /** Hashes of the idempotency keys of the starts that a debounced run has taken. */
  readonly startKeys: PagedList<string>
  /** What the waits inside items and rounds waited for, so that an erasure finds their events. */
  readonly waitedFor: PagedList<{ event: string; key: string }>
  readonly stream: PagedList<StreamPart>

  frameIndex: FrameIndex
  attemptIndex: AttemptIndex
  readonly slotIndex: SlotIndex = new SlotIndex((rateKey) => this.holds.get(rateKey) !== undefined)
  readonly returnedByKey = new Groups<number>()
  timers = new Timers((timer) => this.#deadlineOf(timer))

  /** Worked out from the above; never stored. */
  memo: {
    /** By the key of a `foreach`, its array. */
    items?: Map<string, Json[]>
    /** By the key of a long `foreach`, where each item is in its list. */
    positions?: Map<string, Map<number, number>>
    kept?: Map<string, number>
    undone?: Set<string>
    /** By the key of a body and then by name, where each of its ended steps from code is in its list. */
    made?: Map<string, Map<string, number>>
  } = {}

  constructor(spec: Spec, head: Head, plan: Plan, values: Values) {
    this.spec = spec
    this.head = head
    this.plan = plan
    this.values = values
    this.frameIndex = new FrameIndex(plan)
    this.attemptIndex = new AttemptIndex(plan)
    this.undo = new PagedList(this.lists, values, 'undo')
    this.undone = new PagedList(this.lists, values, 'undone')
    this.leftByOthers = new PagedList(this.lists, values, 'left')
    this.childIds = new PagedList(this.lists, values, 'children')
    this.unborn = new PagedList(this.lists, values, 'unborn')
    this.kept = new PagedList(this.lists, values, 'kept')
    this.signalIds = new PagedList(this.lists, values, 'signals')
    this.startKeys = new PagedList(this.lists, values, 'starts')
    this.waitedFor = new PagedList(this.lists, values, 'waited')
    this.stream = new PagedList(this.lists, values, 'stream')
  }

  get ended(): boolean {
    return this.head.phase === 'ended'
  }

  /** One that lost a race may still be ending, and holds up only the run's compensations. */
  get awaitedChildren(): Child[] {
    const awaitsAll = this.head.phase === 'compensating'
    return [...this.children.values()].filter(({ key }) => awaitsAll || this.frames.get(key)?.status === 'running')
  }

  get status(): RunStatus {
    return (this.ended && this.head.ending?.status) || 'running'
  }

  /** The ended items or rounds of a `foreach` or `loop` that is under way. */
  iterations(key: string): PagedList<Iteration> {
    return new PagedList(this.lists, this.values, `:${key}`)
  }

  /** The ended steps from code of a body that is under way. */
  made(key: string): PagedList<MadeStep> {
    return new PagedList(this.lists, this.values, `/${key}`)
  }

  /** A step of the plan, or a step from code that has not ended. */
  step(key: string): Step {
    return this.plan.step(key, this.frames.get(key)?.code)
  }

  /** Takes on the version and the records of `next`. The commit must be stored as a snapshot. */
  become(next: RunRecords): void {
    for (const table of Object.values(this.tables)) for (const [key] of table.entries()) table.delete(key)
    Object.assign(this.head, next.head)
    this.respecify(next.spec, next.plan)
    replayTables(this.tables, snapshotTables(next.tables))
  }

  /** Only for a run that has no frames. */
  respecify(spec: Spec, plan: Plan): void {
    this.spec = spec
    this.plan = plan
    this.frameIndex = new FrameIndex(plan)
    this.attemptIndex = new AttemptIndex(plan)
    this.timers = new Timers((timer) => this.#deadlineOf(timer))
    this.memo = {}
  }

  /** Lets go of what was kept for one request: a parsed array is large, and runs share their memory. */
  releaseMemory(): void {
    this.memo.items = undefined
    if (!this.ended) return
    this.memo.positions = undefined
    this.memo.kept = undefined
    this.memo.undone = undefined
    this.memo.made = undefined
  }

  #deadlineOf({ of, key }: Timer): number {
    if (of === 'attempt') return deadlineOf(this.plan, this.attempts.get(key))
    return of === 'frame' ? dueAtOf(this.frames.get(key)) : (this.holds.get(key) ?? Infinity)
  }
}
