/** Delivers one message of a run's outbox and applies the answer. Each is harmless when repeated or overtaken. */
import { isRefusal } from '../../../common/errors.ts'
import { expected } from '../../../common/invariant.ts'
import type { SubworkflowNode } from '../../../definition/types.ts'
import { governsChildren, tallyOf } from '../../../engine/ceilings.ts'
import { type ChildEnd, childEnded } from '../../../engine/constructs/subworkflow.ts'
import { currentWait, mailboxClosed } from '../../../engine/constructs/wait.ts'
import { admit, type Steering, stopRun } from '../../../engine/controls.ts'
import { eventsSlot } from '../../../engine/erasure.ts'
import { type Delivery, receiveEvent } from '../../../engine/events.ts'
import { readyIn } from '../../../engine/offers.ts'
import { importPage } from '../../../engine/retry/import.ts'
import { inputAt } from '../../../engine/scope.ts'
import { unusedSignals, useOrPark } from '../../../engine/signals.ts'
import type { RunState } from '../../../engine/state/run-state.ts'
import type { Child, Message, Posted } from '../../../engine/state/types.ts'
import { post } from '../../../engine/transition.ts'
import { load, notUndone, summarize } from '../../../engine/views/run.ts'
import { fileSummary } from '../../catalog/client.ts'
import { findRunThatMayWait } from '../../catalog/live-runs.ts'
import { queueOf } from '../../dispatch/client.ts'
import { mailboxOf } from '../../events/client.ts'
import { gateOf } from '../../limits/client.ts'
import { admitAll, type Grant } from '../../limits/slots.ts'
import { type Platform, sleep } from '../../platform/ports.ts'
import { runOf } from '../client.ts'
import { prepareStart } from '../starts.ts'
import type { Receipt } from './outbox.ts'
import type { RunSession } from './session.ts'

/** Closing a wait only tidies up, so the replies to whatever ended it go first. */
const CLOSE_DELAY_MS = 5

type Of<Type extends Message['type']> = Extract<Posted, { type: Type }>

export async function runErrand(session: RunSession, message: Posted): Promise<Receipt> {
  const { run, platform } = session
  switch (message.type) {
    case 'offer':
      return sendOffer(session, message)
    case 'wait':
      return tellMailbox(session, message)
    case 'child':
      return tellChild(session, message)
    case 'signal':
      return forwardSignal(session, message)
    case 'slot':
      return message.release ? releaseSlot(session) : acquireSlot(session)
    case 'copy':
      return copyResults(session, message)
    case 'erase':
      return (await runOf(platform, message.runId).eraseUnder({ period: run.head.erasesEvents })) ? 'done' : 'later'
    case 'erase_events':
      return eraseEvents(session, message)
    case 'tally':
      await carryTally(session)
      return 'done'
    case 'ended': {
      const { runId, key } = expected(run.spec.parent, 'the parent')
      await runOf(platform, runId).childEnded({ key, end: endOf(run) })
      return 'done'
    }
    case 'summary': {
      const { dueAt, exact } = expected(run.head.listing, 'the listing')
      const { revision, urgent, erases } = message
      await fileSummary(platform, run.spec.shard, { run: summarize(run), revision, dueAt, exact, urgent, erases })
      return 'done'
    }
  }
}

async function sendOffer(
  { run, platform }: RunSession,
  { pool, seq, at, withdraw, store }: Of<'offer'>,
): Promise<Receipt> {
  const { id: runId, project, shard, definitionId, version } = run.spec
  const queue = queueOf(platform, project, shard)
  const name = { runId, definitionId, pool, seq, at, version }
  if (withdraw) await queue.withdraw(name)
  else if ((await queue.offer({ ...name, count: readyIn(run, pool), store })) === 'handed') return 'handed'
  return 'done'
}

async function tellMailbox(session: RunSession, message: Of<'wait'>): Promise<Receipt> {
  const { action, waitId, event, key, from, until, listener, took } = message
  const { id: runId, project, root } = session.run.spec
  const mailbox = (name: string) => mailboxOf(session.platform, project, name, key)
  const wait = { runId, waitId, event, from, until, listener, began: root.createdAt }
  if (action === 'close') await sleep(session.platform, CLOSE_DELAY_MS)
  const answer = await (action === 'close' ? mailbox(event).close({ wait, took }) : mailbox(event)[action](wait))
  if (answer === 'undecided') return 'later'
  if (answer === 'closed') session.apply((tx) => mailboxClosed(tx, waitId, event))
  else if (answer) {
    // A wait for several events takes the one that came first, whichever mailbox answers first.
    const waiting = currentWait(session.run)
    const others = waiting?.node.id === waitId ? waiting.wait.events.filter((name) => name !== event) : []
    const rivals = await Promise.all(others.map((name) => mailbox(name).peek({ ...wait, event: name })))
    const first = rivals.reduce<Delivery>((oldest, rival) => (rival && rival.uid < oldest.uid ? rival : oldest), answer)
    // If the run refuses it, a `close` is already on its way.
    session.apply((tx) => receiveEvent(tx, first))
  }
  return 'done'
}

/** Events that are parked on the run's key go with it, unless another live run may take them. */
async function eraseEvents(session: RunSession, message: Of<'erase_events'>): Promise<Receipt> {
  const { run, platform } = session
  const { event, key, below } = message
  const mailbox = mailboxOf(platform, run.spec.project, event, key)
  const period = expected(run.head.erasesEvents, 'the period to erase')
  if (below === undefined && !(await mailbox.eraseUnlessParked(period))) return 'done'
  const search = await findRunThatMayWait(platform, run.spec.project, event, key, below)
  if (search.found) return 'done'
  if (search.below === undefined) await mailbox.eraseParked(period)
  else session.apply((tx) => post(tx, eventsSlot(event, key), { ...message, below: search.below }))
  return 'done'
}

async function tellChild(session: RunSession, { key, start, revision }: Of<'child'>): Promise<Receipt> {
  const { run, platform } = session
  const child = run.children.get(key)
  if (!child) return 'done'
  const steering = { revision, paused: run.head.paused ?? false, stop: child.stop }
  const neverRan = (end: Pick<ChildEnd, 'status' | 'error' | 'errorClass'>): void =>
    session.apply((tx) => childEnded(tx, key, { ...end, steps: 0, cost: 0, runs: 0 }))
  if (!start) {
    if ((await runOf(platform, child.runId).steer(steering)) === 'unborn') neverRan({ status: 'cancelled' })
    return 'done'
  }
  try {
    await startChild(session, child, steering)
  } catch (error) {
    if (!isRefusal(error, 'bad_request', 'not_found')) throw error
    // An earlier try may have got through with another `latest`; a stop that finds no run makes sure that none will.
    const exists = (await runOf(platform, child.runId).steer({ ...steering, unlessBorn: true })) === 'born'
    if (!exists) neverRan({ status: 'failed', errorClass: 'invalid_input', error: `${key}: ${error.message}` })
  }
  return 'done'
}

async function startChild({ run, platform }: RunSession, child: Child, steering: Steering): Promise<void> {
  const { spec } = run
  const { place, runId, span, retry } = child
  const node = run.plan.position(place.node).node as SubworkflowNode
  const prepared = await prepareStart(platform, runId, spec.project, node.definition, spec.pins[node.id]?.version)
  await runOf(platform, runId).startChild({
    ...prepared,
    input: inputAt(run, place),
    correlation: spec.correlation,
    retry: retry && { runId: retry.runId, options: run.values.get(retry.options) },
    child: {
      parent: { runId: spec.id, key: place.key, span },
      root: spec.root,
      depth: spec.depth + 1,
      traceId: spec.traceId,
      governed: governsChildren(run) || undefined,
      steering,
      signals: (child.signals ?? []).map((signal) => ({ ...signal, payload: run.values.get(signal.payload) })),
    },
  })
}

function endOf(run: RunState): ChildEnd {
  const { steps, cost, unpriced, descendants, output } = run.head
  const { status, error } = expected(run.head.ending, 'the ending')
  return {
    status,
    error,
    steps,
    cost,
    unpriced,
    runs: descendants + 1,
    signals: unusedSignals(run),
    notUndone: notUndone(run),
    output: status === 'succeeded' ? load(run, output) : undefined,
  }
}

/**
 * Carries this run's totals to its parent, the parent's to its own, and so on. This run makes every call itself, so
 * the chain of calls stays one deep. True if every run on the way is still going.
 */
export async function carryTally(session: RunSession): Promise<boolean> {
  const passed: string[] = []
  let stopped = false
  for (let tally = tallyOf(session.run); tally; ) {
    const { next, stop } = await runOf(session.platform, tally.runId).tally(tally)
    if (stop && !stopped) {
      // From the top down, or a run in between would take its child's end for an ordinary failure and walk on.
      for (const runId of passed.toReversed())
        await runOf(session.platform, runId).steer({ revision: 0, paused: false, stop })
      session.apply((tx) => stopRun(tx, stop))
      stopped = true
    }
    passed.push(tally.runId)
    tally = next
  }
  return !stopped
}

async function forwardSignal(session: RunSession, { runId, id, signal }: Of<'signal'>): Promise<Receipt> {
  const { run, platform } = session
  const answer = await runOf(platform, runId).forwardedSignal({
    id,
    event: signal.event,
    payload: run.values.get(signal.payload),
  })
  if (answer === 'unstarted' && !run.ended) return 'later'
  // Its run ended first. A later child may yet want it.
  if (answer === 'refused' && !run.head.ending) session.apply((tx) => useOrPark(tx, id, signal))
  return 'done'
}

async function acquireSlot(session: RunSession): Promise<Receipt> {
  const { spec, plan } = session.run
  const gate = gateOf(session.platform, expected(spec.gate, 'the gate'))
  const { granted, unchecked } = await gate.acquire({ runId: spec.id, max: plan.body.limits?.concurrency?.max ?? 1 })
  if (granted) session.apply(admit)
  await admitInTurn(session.platform, gate, unchecked)
  return 'done'
}

async function releaseSlot({ run, platform }: RunSession): Promise<Receipt> {
  const gate = gateOf(platform, expected(run.spec.gate, 'the gate'))
  await admitInTurn(platform, gate, await gate.settle({ ended: [run.spec.id], running: [] }))
  return 'done'
}

/** A run that frees a slot, or is refused one, also moves the line, so that nothing hangs on the Gate's alarm alone. */
async function admitInTurn(platform: Platform, gate: ReturnType<typeof gateOf>, grants: Grant[]): Promise<void> {
  for (let next = grants; next.length > 0; ) next = await gate.settle(await admitAll(platform, next))
}

async function copyResults(session: RunSession, { cursor }: Of<'copy'>): Promise<Receipt> {
  const { runId, options } = expected(session.run.spec.retry, 'the run to retry')
  const page = await runOf(session.platform, runId).handOver({ options: session.run.values.get(options), cursor })
  session.apply((tx) => importPage(tx, cursor, page))
  return 'done'
}
