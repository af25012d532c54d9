import type { JsonObject } from '../common/json-types.ts'
import type { AttemptStatus, JournalKind } from '../wire/runs.ts'
import type { Span, StepError } from '../wire/steps.ts'
import type { RunState } from './state/run-state.ts'
import type { Ending, LiveAttempt, Message, Outcome, Place } from './state/types.ts'
import type { Ref } from './state/values.ts'

/** An attempt, sleep, wait, child run or skip, as the journal keeps it once it is over. */
export interface Ended extends Pick<LiveAttempt, 'attempt' | 'span' | 'createdAt' | 'startedAt' | 'usage' | 'cost'> {
  place: Place
  status: Exclude<AttemptStatus, 'pending' | 'leased' | 'started'>
  output?: Outcome['output']
  error?: Ref<StepError>
  event?: string
  owner?: string
  /** The lease whose own result this is. */
  token?: string
  childRunId?: string
  kept?: boolean
  retrying?: boolean
}

export type Entry = { ended: Ended } | { kind: JournalKind; payload: JsonObject; token?: string }

/**
 * One command applied to one run. Time and randomness come in here; what goes out is the changed records, the
 * journal entries and the outbox, which the caller stores together or not at all.
 */
export interface Transition {
  readonly run: RunState
  readonly now: number
  /** The number that this commit will get. */
  readonly commit: number
  /** `values.parsedBytes` as it began. */
  readonly parsedBefore: number
  readonly entries: Entry[]
  readonly spans: Ref<Span[]>[]
  randomHex(bytes: number): string
}

const MAX_ENTRIES = 4_000
export const MAX_PARSED_BYTES = 64 * 1024 * 1024

/** It has done as much as one request should. What is left goes on from an alarm or the next request. */
export function isSpent({ run, entries, parsedBefore }: Transition): boolean {
  return entries.length >= MAX_ENTRIES || run.values.parsedBytes - parsedBefore > MAX_PARSED_BYTES
}

export function record(tx: Transition, kind: JournalKind, payload: JsonObject = {}): void {
  tx.entries.push({ kind, payload })
}

/** Puts a message in the outbox, in place of any earlier one in that slot. */
export function post({ run, now }: Transition, slot: string, message: Message): void {
  run.outbox.set(slot, { ...message, revision: ++run.head.revision, postedAt: now })
}

/** The first reason to end stands. The walker acts on it before the transition is over. */
export function requestEnd({ run }: Transition, ending: Ending): void {
  run.head.ending ??= ending
}

export function newSpanId(tx: Transition): string {
  return tx.randomHex(8)
}
