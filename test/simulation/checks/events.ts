import { memberOf, parentOf, type Step, stepAt } from '../../../src/definition/plan.ts'
import { eventsOf } from '../../../src/definition/tree.ts'
import type { WaitEventNode } from '../../../src/definition/types.ts'
import { REPEAT_WINDOW_MS } from '../../../src/server/events/repeats.ts'
import type { Attempt } from '../../../src/wire/runs.ts'
import { isFromCode } from '../code-steps.ts'
import { entriesInside, type History, lineageOf, ms, type RunRecord, trueMs } from '../history.ts'
import type { Message } from '../ledger.ts'
import { fieldsOf } from '../oracle/leaves.ts'
import { readingOf } from '../oracle/reading.ts'
import { ensure } from '../violation.ts'
import { keyOf } from './outcomes.ts'
import { beganMs } from './shared-limits.ts'

/** With no fault, a run and an object that it has never called have heard from each other within this long. */
const hopMs = ({ distance }: History): number =>
  500 + distance.firstUseMs + 2 * distance.sharedMs + 3 * distance.commitMs

interface EndedWait {
  record: RunRecord
  node: WaitEventNode
  attempt: Attempt
  openedMs: number
  deadlineMs: number
  /** Events are for it from some time between these on. */
  since: { earliestMs: number; latestMs: number }
  /** The id of the message that it took. */
  took?: string
}

/** A step of a sequence began between the end of the one before it and its own first entry. */
function beginningOf(record: RunRecord, step: Step): { earliestMs: number; latestMs: number } {
  const { ends } = readingOf(record)
  const parent = parentOf(step)
  const before = parent && step.position.order > 0 && ends.get(memberOf(parent, step.position.order - 1).key)
  return {
    earliestMs: ms(before ? record.journal[before.seq]?.at : record.run.created_at),
    latestMs: ms(entriesInside(record, step)[0]?.at),
  }
}

function waitsOf(record: RunRecord): EndedWait[] {
  const { plan, run } = record
  const { at = 0 } = (run.input ?? {}) as { at?: number }
  return record.attempts.flatMap((attempt) => {
    const step = plan.step(attempt.step_key)
    const { node } = step
    if (node.kind !== 'wait_event' || attempt.kept || !['succeeded', 'timed_out'].includes(attempt.status)) return []
    const openedMs = ms(attempt.created_at)
    const { timeoutMs = 0 } = fieldsOf(readingOf(record).scopes, step)
    const deadlineMs = Math.min(openedMs + timeoutMs, node.timeout_at ? at : Number.POSITIVE_INFINITY)
    const named = node.accept_since && beginningOf(record, stepAt(plan.position(node.accept_since), step.indices))
    const since =
      node.accept_parked === false
        ? { earliestMs: openedMs, latestMs: openedMs }
        : named || { earliestMs: 0, latestMs: 0 }
    const took = (attempt.output as { id?: string } | undefined)?.id
    return [{ record, node, attempt, openedMs, deadlineMs, since, took }]
  })
}

/** A retry takes over the signals that are parked. */
const addressOf = (records: History['records'], { runId, key }: Message) => (runId ? lineageOf(records, runId) : key)
const addressesOf = (records: History['records'], { record }: EndedWait) =>
  new Set([keyOf(record), lineageOf(records, record.run.root_run_id), lineageOf(records, record.run.run_id)])

function listensFor({ node, attempt }: EndedWait, { event, runId, stepKey }: Message): boolean {
  const isNamed = stepKey === attempt.step_key && runId === attempt.run_id
  return (
    eventsOf(node).includes(event) && (node.key !== '' || runId !== undefined) && (stepKey === undefined || isNamed)
  )
}

/** A run above cannot know what the body of a `task` will wait for or start, unless it started that run from code. */
function isInReachOfRoot(records: History['records'], { record, attempt }: EndedWait, atMs: number): boolean {
  for (let [inner, key] = [record, attempt.step_key]; inner.run.parent_run_id; ) {
    const { position } = inner.plan.step(key)
    const parent = records.get(inner.run.parent_run_id)
    key = inner.run.parent_step_key ?? ''
    if (!parent || (position.fromCode && position.parent?.node.kind === 'task' && !isFromCode(parent, key)))
      return false
    // A child that its parent has given up may still wait, in its `on_failure`.
    const childId = inner.run.run_id
    if (parent.attempts.some(({ child_run_id, ended_at }) => child_run_id === childId && ms(ended_at) <= atMs))
      return false
    inner = parent
  }
  return true
}

export function checkEvents(history: History): void {
  const { records, ledger } = history
  const waits = [...records.values()].flatMap(waitsOf)
  const messages = new Map(ledger.messages.map((message) => [message.id, message]))
  for (const wait of waits) {
    const { attempt } = wait
    if (attempt.status === 'timed_out') ensure(ms(attempt.ended_at) >= wait.deadlineMs, 'no timer fires early', attempt)
    if (attempt.status !== 'succeeded') continue
    const message = messages.get(wait.took ?? '')
    const addressed =
      message && listensFor(wait, message) && addressesOf(records, wait).has(addressOf(records, message))
    ensure(addressed, 'a wait takes only an event addressed to it', { attempt, message })
    // In a retry, `accept_since` may name a step that began in the run before.
    const isRetry = records.get(wait.record.run.root_run_id)?.run.retry_of
    const fromMs = isRetry && wait.node.accept_parked !== false ? 0 : wait.since.earliestMs
    const fresh = (message.acknowledged?.atMs ?? fromMs) >= fromMs
    ensure(fresh, 'a wait takes no event from before it would accept one', { attempt, message, fromMs })
  }
  const waitsByKey = new Map<unknown, EndedWait[]>()
  for (const wait of waits) {
    for (const key of addressesOf(records, wait)) {
      waitsByKey.set(key, [...(waitsByKey.get(key) ?? []), wait])
    }
  }
  for (const message of ledger.messages) {
    const addressed = waitsByKey.get(addressOf(records, message))?.filter((wait) => listensFor(wait, message)) ?? []
    checkMessage(history, message, addressed)
  }
}

/** When an erasure may have taken the event along, if ever. */
export function erasedFromMs({ records, ledger }: History, { key }: Message): number {
  const hadKey = (tag: string): boolean =>
    [...records.values()].some((record) => keyOf(record) === key && record.run.correlation.user_id === tag)
  return Math.min(...ledger.erasures.filter(({ tag }) => hadKey(tag)).map(({ askedMs }) => askedMs))
}

function checkMessage(history: History, message: Message, waits: EndedWait[]): void {
  const { records, troubledFromMs } = history
  const takers = waits.filter(({ took }) => took === message.id)
  const evidence = { message, takers: takers.map(({ attempt }) => attempt) }
  ensure(takers.length <= 1 || message.broadcast, 'an event is consumed at most once', evidence)
  const { acknowledged } = message
  if (!acknowledged) return
  const cancels = (): boolean =>
    [...records.values()].some(({ plan }) => plan.body.cancel_on?.some(({ event }) => event === message.event))
  // Two signals that race for a child's wait are both answered as delivered, and the child keeps the second.
  const relayed =
    message.runId && !message.stepKey && [...records.values()].some(({ run }) => run.parent_run_id === message.runId)
  ensure(!message.stepKey || acknowledged.outcome !== 'parked', 'a signal for one wait is never parked', evidence)
  const vouched = acknowledged.outcome === 'delivered' && !relayed
  ensure(!vouched || takers.length > 0 || cancels(), 'a delivered event was taken', evidence)

  for (const wait of waits.filter(({ attempt }) => attempt.status === 'timed_out')) {
    const inTime = message.sentMs > wait.since.latestMs && acknowledged.atMs < wait.deadlineMs
    const wasOpen = message.sentMs > wait.openedMs
    const { run_id, root_run_id } = wait.record.run
    // A signal that comes early may go to a child that might have used it.
    const childless = !wait.record.attempts.some(({ child_run_id }) => child_run_id)
    const reaches = [
      undefined,
      childless && run_id,
      wasOpen && isInReachOfRoot(records, wait, acknowledged.atMs) && root_run_id,
    ].includes(message.runId)
    const spokenFor = takers.some(
      ({ record, attempt }) => trueMs(record, attempt.created_at) <= trueMs(wait.record, wait.attempt.ended_at),
    )
    const knownOpen = message.sentMs > wait.openedMs + hopMs(history) && message.sentMs < troubledFromMs
    // An erasure spares an event for the runs that the Catalog knows by then. No run knows of a wait from code ahead.
    const knownMs = isFromCode(wait.record, wait.attempt.step_key) ? wait.openedMs : ms(wait.record.run.created_at)
    const listedMs = knownMs + 4 * hopMs(history)
    const erasedMs = erasedFromMs(history, message)
    const spared = erasedMs === Infinity || (listedMs < erasedMs && listedMs < troubledFromMs)
    // One that may be a double click is not for a tree that begins over five minutes later.
    const beganLate = ms((records.get(root_run_id) ?? wait.record).run.created_at) > message.sentMs + REPEAT_WINDOW_MS
    const mayRepeat = beganLate && message.runId === undefined && waits.some(({ took }) => took !== undefined)
    const owed = spared && !mayRepeat && inTime && reaches && (!spokenFor || (message.broadcast && knownOpen))
    ensure(!owed, 'a wait never times out when an event came in time', { ...evidence, wait: wait.attempt })
  }
}

/** Faults can hold up a `cancel_on` event until the run is over, so this is promised only without them. */
export function checkCancelOn(history: History, record: RunRecord): void {
  const { ledger, troubledFromMs } = history
  const { run, plan } = record
  if (run.status !== 'succeeded' || ms(run.ended_at) >= troubledFromMs) return
  for (const message of ledger.messages) {
    const matches = message.key === keyOf(record) && plan.body.cancel_on?.some(({ event }) => event === message.event)
    const during =
      message.sentMs > beganMs(record) + hopMs(history) &&
      Number(message.acknowledged?.atMs) + hopMs(history) < ms(run.ended_at)
    ensure(!matches || !during, 'a cancel_on event cancels the run', { message, run })
  }
}
