import type { WaitEventNode } from '../../../src/definition/types.ts'
import type { Attempt } from '../../../src/wire/runs.ts'
import { entriesOf, type History, lineageOf, ms, type RunRecord } from '../history.ts'
import type { Message } from '../ledger.ts'
import { ensure } from '../violation.ts'
import { keyOf } from './outcomes.ts'

/** With no fault, a run and an object that it has never called have heard from each other within this long. */
const hopMs = ({ distance }: History): number =>
  500 + distance.firstUseMs + 2 * distance.sharedMs + 3 * distance.commitMs

interface EndedWait {
  record: RunRecord
  node: WaitEventNode
  attempt: Attempt
  openedMs: number
  deadlineMs: number
  /** Events that arrived earlier than this are not for it. */
  sinceMs: number
  /** The id of the message that it took. */
  took?: string
}

function waitsOf(record: RunRecord): EndedWait[] {
  const { at = 0 } = (record.run.input ?? {}) as { at?: number }
  return record.body.steps.flatMap((node) => {
    const attempt = record.attempts.find(({ step_key }) => step_key === node.id)
    if (node.kind !== 'wait_event' || !attempt || attempt.kept || attempt.status === 'skipped') return []
    const openedMs = ms(attempt.created_at)
    const deadlineMs = Math.min(openedMs + node.timeout_ms, node.timeout_at ? at : Number.POSITIVE_INFINITY)
    const index = record.body.steps.findIndex(({ id }) => id === node.accept_since)
    const reached = entriesOf(record, 'run_cursor').find(({ payload }) => Number(payload.index) >= index)
    const sinceMs = node.accept_parked === false ? openedMs : index < 0 ? 0 : ms(reached?.at)
    const took = (attempt.output as { id?: string } | undefined)?.id
    return [{ record, node, attempt, openedMs, deadlineMs, sinceMs, took }]
  })
}

/** Signals go to root runs, and a retry takes over those that are parked. */
const addressOf = (records: History['records'], { runId, key }: Message) => (runId ? lineageOf(records, runId) : key)
const addressesOf = (records: History['records'], { record }: EndedWait) => [
  keyOf(record),
  lineageOf(records, record.run.root_run_id),
]

const listensFor = ({ node }: EndedWait, { event }: Message): boolean => [node.event].flat().includes(event)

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
      message && listensFor(wait, message) && addressesOf(records, wait).includes(addressOf(records, message))
    ensure(addressed, 'a wait takes only an event addressed to it', { attempt, message })
    // `accept_since` may name a step that began before its entry was stored: in the run that this one retries, or while
    // the start waited to share a commit with its first lease.
    const { run, journal } = wait.record
    const earliestMs = run.retry_of ? 0 : wait.sinceMs === ms(journal[0]?.at) ? ms(run.created_at) : wait.sinceMs
    const fromMs = wait.node.accept_parked === false ? wait.openedMs : earliestMs
    const fresh = (message.acknowledged?.atMs ?? fromMs) >= fromMs
    ensure(fresh, 'a wait takes no event from before it would accept one', { attempt, message, since: wait.sinceMs })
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
    [...records.values()].some(({ body }) => body.cancel_on?.some(({ event }) => event === message.event))
  // Two signals that race for a child's wait are both answered as delivered, and the child keeps the second.
  const relayed = message.runId && waits.some(({ record }) => record.run.depth > 0)
  const vouched = acknowledged.outcome === 'delivered' && !relayed
  ensure(!vouched || takers.length > 0 || cancels(), 'a delivered event was taken', evidence)

  for (const wait of waits.filter(({ attempt }) => attempt.status === 'timed_out')) {
    const inTime = message.sentMs > wait.sinceMs && acknowledged.atMs < wait.deadlineMs
    const wasOpen = message.sentMs > wait.openedMs
    const { run_id, root_run_id } = wait.record.run
    // A signal that comes early may go to a child that might have used it.
    const childless = !wait.record.attempts.some(({ child_run_id }) => child_run_id)
    const reaches = [undefined, childless && run_id, wasOpen && root_run_id].includes(message.runId)
    const spokenFor = takers.some(({ openedMs }) => openedMs <= ms(wait.attempt.ended_at))
    const knownOpen = message.sentMs > wait.openedMs + hopMs(history) && message.sentMs < troubledFromMs
    // An erasure spares an event for the runs that the Catalog knows by then.
    const listedMs = ms(wait.record.run.created_at) + 4 * hopMs(history)
    const erasedMs = erasedFromMs(history, message)
    const spared = erasedMs === Infinity || (listedMs < erasedMs && listedMs < troubledFromMs)
    const owed = spared && inTime && reaches && (!spokenFor || (message.broadcast && knownOpen))
    ensure(!owed, 'a wait never times out when an event came in time', { ...evidence, wait: wait.attempt })
  }
}

/** Faults can hold up a `cancel_on` event until the run is over, so this is promised only without them. */
export function checkCancelOn(history: History, record: RunRecord): void {
  const { ledger, troubledFromMs } = history
  const { run, body } = record
  if (run.status !== 'succeeded' || ms(run.ended_at) >= troubledFromMs) return
  for (const message of ledger.messages) {
    const matches = message.key === keyOf(record) && body.cancel_on?.some(({ event }) => event === message.event)
    const during =
      message.sentMs > ms(run.created_at) + hopMs(history) &&
      Number(message.acknowledged?.atMs) + hopMs(history) < ms(run.ended_at)
    ensure(!matches || !during, 'a cancel_on event cancels the run', { message, run })
  }
}
