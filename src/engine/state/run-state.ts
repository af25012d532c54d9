import type { Json } from '../../common/json-types.ts'
import type { RunStatus } from '../../wire/runs.ts'
import type { Plan } from '../plan.ts'
import { AttemptIndex } from './attempt-index.ts'
import { type Changes, Records } from './records.ts'
import { Trail } from './trail.ts'
import type {
  Child,
  Head,
  Kept,
  LeftByChild,
  LiveAttempt,
  MemberOutcome,
  Offer,
  Posted,
  Signal,
  Spec,
  Step,
  Undo,
  Undone,
} from './types.ts'
import type { Ref, Values } from './values.ts'

const TABLES = [
  'steps',
  'attempts',
  'children',
  'unborn',
  'trails',
  'offers',
  'holds',
  'refusals',
  'charges',
  'signals',
  'signalIds',
  'unanswered',
  'outbox',
] as const

export type Patch = { [Table in (typeof TABLES)[number]]?: Changes }

/** A run in memory. Its size follows what is live, not what has happened. */
export class RunState {
  readonly spec: Spec
  readonly plan: Plan
  readonly values: Values
  readonly index: AttemptIndex
  head: Head

  /** Top-level nodes by id. */
  readonly steps = new Records<Step>()
  /** By step key, as are `children`. */
  readonly attempts = new Records<LiveAttempt>((before, after) => this.index.update(before, after))
  readonly children = new Records<Child>()
  /** Children that the run's end stopped before they began, by run id. */
  readonly unborn = new Records<true>()
  readonly trails = new Records<unknown>()
  /** By pool. */
  readonly offers = new Records<Offer>()
  /** Until when a rate key has nothing to give. */
  readonly holds = new Records<number>()
  /** Until when a worker is kept off a node that it could not serve. */
  readonly refusals = new Records<number>()
  /** What each lost lease has been charged, since it may yet report more. */
  readonly charges = new Records<number>()
  /** Parked, oldest first. */
  readonly signals = new Records<Signal<Ref<Json>>>()
  readonly signalIds = new Records<true>()
  /** By a digest of their content: signals with no id whose sender may not have been answered. */
  readonly unanswered = new Records<{ id: string; at: number }>()
  readonly outbox = new Records<Posted>()

  readonly undo: Trail<Undo>
  readonly undone: Trail<Undone>
  readonly leftByChildren: Trail<LeftByChild>
  readonly childIds: Trail<string>
  readonly kept: Trail<Kept>

  /** Worked out from the above and kept for the next transition; never stored. */
  readonly memo: {
    items?: { node: string; items: Json[] }
    members?: Map<string, MemberOutcome[]>
    kept?: Map<string, number>
  } = {}

  constructor(spec: Spec, head: Head, plan: Plan, values: Values) {
    this.spec = spec
    this.head = head
    this.plan = plan
    this.values = values
    this.index = new AttemptIndex(plan)
    this.undo = new Trail(this.trails, values, 'undo')
    this.undone = new Trail(this.trails, values, 'undone')
    this.leftByChildren = new Trail(this.trails, values, 'left')
    this.childIds = new Trail(this.trails, values, 'children')
    this.kept = new Trail(this.trails, values, 'kept')
  }

  get ended(): boolean {
    return this.head.phase === 'ended'
  }

  get status(): RunStatus {
    return (this.ended && this.head.ending?.status) || 'running'
  }

  /** The node under the cursor, once it has been entered. */
  get current(): Step | undefined {
    const node = this.plan.body.steps[this.head.index]
    return node && this.steps.get(node.id)
  }

  /** The outbox aside: forgetting a delivered message can wait for the next commit. */
  get hasChanges(): boolean {
    return TABLES.some((table) => table !== 'outbox' && this[table].hasChanges)
  }

  /** A container's ended members, in the order they ended. */
  members(containerId: string): Trail<MemberOutcome> {
    return new Trail(this.trails, this.values, `:${containerId}`)
  }

  /** A parsed array is large, and the isolate's cache will have it again if there is room. */
  forget(): void {
    this.memo.items = undefined
    if (!this.ended) return
    this.memo.members = undefined
    this.memo.kept = undefined
  }

  flush(whole: boolean): Patch {
    const patch: Patch = {}
    for (const table of TABLES) {
      if (!whole && !this[table].hasChanges) continue
      const changes = this[table].flush(whole)
      if (changes.length > 0) patch[table] = changes
    }
    return patch
  }

  replay(patch: Patch): void {
    for (const table of TABLES) if (patch[table]) this[table].replay(patch[table])
  }
}
