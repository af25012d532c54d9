/** Delivers one message of a run's outbox and applies the answer. Each is harmless when repeated or overtaken. */
import { expected } from '../../../common/invariant.ts'
import { currentKey, type Delivery, firstInPool } from '../../../engine/index.ts'
import { findRunThatMayWait } from '../../catalog/live-runs.ts'
import { queueOf } from '../../dispatch/client.ts'
import { postOffer } from '../../dispatch/spread.ts'
import { mailboxOf } from '../../events/client.ts'
import { gateOf, rateGateName } from '../../limits/client.ts'
import { runOf } from '../client.ts'
import { askBudgets } from './budgets.ts'
import { copyResults, forwardSignal, reportTotals, tellChild, tellParent } from './family.ts'
import { fairnessOf } from './offers.ts'
import type { Message, Posted, PostedOf } from './outbox.ts'
import type { Receipt } from './sender.ts'
import { type RunSession, TICK } from './session.ts'
import { tellGate, tellStepGate } from './slots.ts'
import { exportSpans } from './span-export.ts'
import { forwardStream } from './stream.ts'
import { sendSummary } from './summaries.ts'
import { checkWorkers } from './unserved.ts'

const DELIVERIES: { [Type in Message['type']]: (session: RunSession, message: PostedOf<Type>) => Promise<Receipt> } = {
  offer: sendOffer,
  summary: sendSummary,
  wait: tellMailbox,
  slot: tellGate,
  step_slots: tellStepGate,
  check_workers: checkWorkers,
  leave_rate: leaveRate,
  child: tellChild,
  ended: tellParent,
  totals: (session) => reportTotals(session).then(() => 'done'),
  budget: (session) => askBudgets(session).then(() => 'done'),
  stream: (session) => forwardStream(session).then(() => 'done'),
  signal: forwardSignal,
  copy: copyResults,
  spans: exportSpans,
  erase: eraseChild,
  erase_events: eraseEvents,
}

export function deliver(session: RunSession, message: Posted): Promise<Receipt> {
  return (DELIVERIES[message.type] as (session: RunSession, message: Posted) => Promise<Receipt>)(session, message)
}

async function sendOffer(
  { run, platform }: RunSession,
  { pool, seq, at, priority, withdraw, gaveWay, queue = run.spec.shard }: PostedOf<'offer'>,
): Promise<Receipt> {
  const { id: runId, project, definitionId, version } = run.spec
  const name = { runId, definitionId, pool, seq, at, version, priority, fairness: fairnessOf(run) }
  if (withdraw) await queueOf(platform, project, queue).withdraw(name)
  else await postOffer(platform, project, queue, { ...name, gaveWay, count: firstInPool(run, pool).count })
  return 'done'
}

async function tellMailbox(session: RunSession, message: PostedOf<'wait'>): Promise<Receipt> {
  const { action, waitId, event, key, from, until, listener, took } = message
  const { id: runId, project, root } = session.run.spec
  const mailbox = (name: string) => mailboxOf(session.platform, project, name, key)
  const wait = { runId, waitId, event, from, until, listener, began: root.createdAt, restarted: root.restartedAt }
  const answer = await (action === 'close' ? mailbox(event).close({ wait, took }) : mailbox(event)[action](wait))
  if (answer === 'undecided') return 'later'
  if (answer === 'closed') session.apply({ type: 'no_event', waitId, event })
  else if (answer) {
    // A wait for several events takes the one that came first, whichever mailbox answers first.
    const open = session.run.frames.get(currentKey(session.run, waitId))?.wait
    const others = open?.events.filter((name) => name !== event) ?? []
    const rivals = await Promise.all(others.map((name) => mailbox(name).peek({ ...wait, event: name })))
    const delivery = rivals.reduce<Delivery>(
      (oldest, rival) => (rival && rival.uid < oldest.uid ? rival : oldest),
      answer,
    )
    // If the run refuses it, a `close` is already on its way.
    session.apply({ type: 'event', delivery })
  }
  return 'done'
}

async function leaveRate({ platform, run }: RunSession, { key }: PostedOf<'leave_rate'>): Promise<Receipt> {
  await gateOf(platform, rateGateName(run.spec.project, key)).leaveLine({ runId: run.spec.id })
  return 'done'
}

async function eraseChild({ platform, outbox }: RunSession, { runId }: PostedOf<'erase'>): Promise<Receipt> {
  return (await runOf(platform, runId).eraseUnder({ period: outbox.notes.erasure?.period })) ? 'done' : 'later'
}

/** Events that are parked on the run's key go with it, unless another live run may take them. */
async function eraseEvents(session: RunSession, message: PostedOf<'erase_events'>): Promise<Receipt> {
  const { run, outbox, platform } = session
  const { event, key, below } = message
  const mailbox = mailboxOf(platform, run.spec.project, event, key)
  const { period } = expected(outbox.notes.erasure, 'an erasure')
  if (below === undefined && !(await mailbox.eraseUnlessParked(period))) return 'done'
  const search = await findRunThatMayWait(platform, run.spec.project, event, key, below)
  if (search.found) return 'done'
  if (search.below === undefined) await mailbox.eraseParked(period)
  else session.apply(TICK, { amend: (now) => outbox.post({ ...message, below: search.below }, now) })
  return 'done'
}
