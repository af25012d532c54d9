/** What every part of a transition works with, and the interface behind which each kind of node lives. */
import type { Json, JsonObject } from '../common/json-types.ts'
import type { AnyNode, Step } from '../definition/plan.ts'
import type { NodeKind, NodeOf } from '../definition/types.ts'
import type { JournalKind, Timer, WaitingOn } from '../wire/runs.ts'
import type { Span } from '../wire/steps.ts'
import type { Effect } from './effects.ts'
import type { Entry } from './state/journal.ts'
import type { RunRecords } from './state/run-records.ts'
import type { StreamWrite } from './state/stream.ts'
import type { Ending } from './state/types/run.ts'
import type { Frame, StepState } from './state/types/steps.ts'
import type { Ref } from './state/values.ts'

/** Members of a step's result, each worked out only if a path reads it. */
export type Fields = Record<string, () => Json>

/** One kind of node. `frame` is the step's frame as the call begins. */
export interface NodeBehaviour<Node extends AnyNode = AnyNode> {
  /** Begins the step. A `RenderError` fails it. */
  open(tx: Transition, step: Step<Node>): void
  /** Looks at the step again: its `dueAt` has come, a member has ended, or it was passed to `revisit`. */
  advance?(tx: Transition, step: Step<Node>, frame: Frame): void
  /** Ends the step as soon as `frame.stop` allows. */
  stop?(tx: Transition, step: Step<Node>, frame: Frame): void
  /** A container takes in the end of one of its members. */
  memberEnded?(tx: Transition, step: Step<Node>, member: Step, state: StepState): void
  /** What templates read of it, besides `status`, `error`, `event` and a stored `output`. */
  expose?(run: RunState, step: Step<Node>, state: StepState): Fields
  /** What its `dueAt` is shown as. */
  timer?: Timer['kind']
  waitingOn?(step: Step<Node>, frame: Frame, until: string): WaitingOn
  /** The kind of its span, if that is not the node's own. */
  spanKind?: string
}

export type NodeBehaviours = { [Kind in NodeKind]: NodeBehaviour<NodeOf<Kind>> }

/** The behaviours travel with the run, so that the code which they call need not import them. */
export interface RunState extends RunRecords {
  readonly behaviours: NodeBehaviours
}

/** All that a transition knows of the world outside its run. */
export interface Env {
  now: number
  /** The number that this commit will get. */
  commit: number
  storedBytes: number
  /** How many effects of earlier transitions have not yet been brought about. */
  undelivered: number
  /** Where people reach the engine, if it knows. */
  publicUrl?: string
  randomHex(bytes: number): string
  /** The journal entries of an earlier commit. */
  journalOf(commit: number): Entry[]
}

/** One command being applied to one run. */
export interface Transition extends Env {
  readonly run: RunState
  readonly journal: Entry[]
  readonly spans: Ref<Span[]>[]
  readonly effects: Effect[]
  readonly writes: StreamWrite[]
  /** The steps to look at again before the transition is over. */
  readonly revisits: Step[]
  /** `values.parsedBytes` as it began. */
  readonly parsedBefore: number
  /** The size of the inputs that it has rendered for items and rounds. */
  renderedBytes: number
}

const MAX_ENTRIES = 4_000
export const MAX_PARSED_BYTES = 64 * 1024 * 1024

/** Whether the transition has done as much as one request should. The rest goes on from a timer or the next request. */
export function isSpent({ run, journal, parsedBefore }: Transition): boolean {
  return journal.length >= MAX_ENTRIES || run.values.parsedBytes - parsedBefore > MAX_PARSED_BYTES
}

/** A compensation behaves as a task. */
export function behaviourOf({ behaviours }: RunState, { node }: Step): NodeBehaviour {
  return behaviours[node.kind ?? 'task'] as NodeBehaviour
}

export function record(tx: Transition, kind: JournalKind, payload: JsonObject = {}): void {
  tx.journal.push({ kind, payload })
}

export function revisit(tx: Transition, step: Step): void {
  tx.revisits.push(step)
}

/** The first reason to end stands. `advance` acts on it before the transition is over. */
export function requestEnd({ run }: Transition, ending: Ending): void {
  run.head.ending ??= ending
}

export function newSpanId(tx: Transition): string {
  return tx.randomHex(8)
}
