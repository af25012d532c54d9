/** A run's dealings with the Gates of concurrency limits, its own and those of its steps. */
import { expected } from '../../../common/invariant.ts'
import {
  isQueued,
  type SlotsAnswered,
  slotNewsOf,
  slotsWhileSetAside,
  stepSlotsGateName,
} from '../../../engine/index.ts'
import { gateOf, type SlotGrant } from '../../limits/client.ts'
import { admitAll } from '../../limits/grants.ts'
import { logUnlessRefusal } from '../../platform/alarms.ts'
import { HOLD_OPEN_MS, within } from '../../platform/waiting.ts'
import type { SlotState } from '../client.ts'
import { fairnessOf } from './offers.ts'
import { keyOf, type Posted, type PostedOf } from './outbox.ts'
import type { Receipt } from './sender.ts'
import type { RunSession } from './session.ts'

/** An invocation may have six calls waiting. */
const KEYS_ASKED_AT_ONCE = 6

/** It could not take a slot, and would keep it from others until the next deploy. */
const isSetAside = ({ outbox, platform }: RunSession): boolean => outbox.notes.setAside?.build === platform.build

export async function tellGate(session: RunSession, { release, delayed }: PostedOf<'slot'>): Promise<Receipt> {
  const { id: runId, slots, priority, heldAbove: above } = session.run.spec
  const { name, max } = expected(slots, 'the slots')
  const gate = gateOf(session.platform, name)
  if (release) return passOn(session, name, await gate.settle({ ended: [runId], running: [], caller: runId }))
  const { granted, unchecked, mayDeadlock } = await gate.acquire({
    runId,
    max,
    priority,
    fairness: fairnessOf(session.run),
    above,
  })
  if (granted) session.apply({ type: 'slot_granted' })
  const receipt = await passOn(session, name, unchecked)
  // Only the Gate's alarm looks for a deadlock. Asking once more replaces one that was lost.
  if (receipt === 'done' && mayDeadlock && !delayed && isQueued(session.run))
    session.outbox.post({ type: 'slot', release: false, delayed: true }, session.platform.now())
  return receipt
}

export async function tellStepGate(session: RunSession, { key }: PostedOf<'step_slots'>): Promise<Receipt> {
  const { run, platform } = session
  const name = stepSlotsGateName(run.spec.project, key)
  if (isSetAside(session)) {
    const { forfeit, kept } = slotsWhileSetAside(run, platform.now(), key)
    const { toTell } = await gateOf(platform, name).stepSlots({ runId: run.spec.id, asked: [], returned: forfeit })
    const receipt = await passOn(session, name, toTell)
    return kept.length > 0 ? 'later' : receipt
  }
  const { answer, toTell } = await sendSlotNews(session, key)
  session.apply({ type: 'slots_answered', answers: [answer] })
  return passOn(session, name, toTell)
}

async function sendSlotNews(
  { run, platform }: RunSession,
  key: string,
): Promise<{ answer: SlotsAnswered; toTell: SlotGrant[] }> {
  const { id: runId, project, definitionId } = run.spec
  const { asked, returned } = slotNewsOf(run, key)
  const gate = gateOf(platform, stepSlotsGateName(project, key))
  const { held, toTell } = await gate.stepSlots({ runId, definitionId, fairness: fairnessOf(run), asked, returned })
  return { answer: { key, asked: asked.map(({ request }) => request), returned, held }, toTell }
}

/** A run that frees a slot, or is refused one, also moves the line, so that nothing hangs on the Gate's alarm alone. */
async function passOn(session: RunSession, name: string, first: SlotGrant[]): Promise<Receipt> {
  const { platform, run } = session
  const runId = run.spec.id
  const own = { runId, admitSteps: ({ requests }: { requests: number[] }) => admitSteps(session, requests, false) }
  for (let grants = first; grants.length > 0; ) {
    // Runs that tell each other would each add a level to the last one's chain of calls. The alarm begins a new chain.
    if (session.lastCalledByObject) return 'later'
    const statuses = await admitAll(platform, grants, own)
    // An older Gate would ignore a grant that is declined, and answer with it again.
    grants = await gateOf(platform, name, statuses.declined.length > 0 ? 3 : 1).settle({ ...statuses, caller: runId })
  }
  return 'done'
}

/**
 * Asks for the slots of the next steps while a worker waits, so that a slot and its lease share a commit and the Queue
 * hears of neither. What is not answered in time is left to the outbox.
 */
export async function askWhileWorkerWaits(session: RunSession): Promise<SlotsAnswered[]> {
  const { run, outbox, platform } = session
  const answers: SlotsAnswered[] = []
  const done: Posted[] = []
  const asking: Promise<void>[] = []
  const ask = async (key: string): Promise<void> => {
    const message = outbox.messages.get(keyOf({ type: 'step_slots', key }))
    const { answer, toTell } = await sendSlotNews(session, key)
    answers.push(answer)
    if (message && toTell.length === 0) done.push(message)
  }
  for (const [key] of run.slotIndex.unanswered.entries())
    if (asking.push(ask(key).catch((error) => logUnlessRefusal(platform, error))) === KEYS_ASKED_AT_ONCE) break
  await within(platform, HOLD_OPEN_MS, Promise.all(asking))
  // The caller applies the answers before anything else is committed.
  for (const message of done) session.sender.acknowledge(message)
  return [...answers]
}

export function admitRun(session: RunSession | undefined): 'running' | 'ended' | 'declined' {
  if (!session || session.run.ended) return 'ended'
  if (isSetAside(session)) return isQueued(session.run) ? 'declined' : 'running'
  session.applyForObject({ type: 'slot_granted' })
  return session.run.ended ? 'ended' : 'running'
}

/** Returns the requests that the run still wants. */
export function admitSteps(session: RunSession | undefined, requests: number[], calledByObject: boolean): number[] {
  if (!session || session.run.ended) return []
  if (!isSetAside(session)) return session.apply({ type: 'step_slots_granted', requests }, { calledByObject })
  const { kept } = slotsWhileSetAside(session.run, session.platform.now())
  return requests.filter((request) => kept.includes(request))
}

export function slotStateOf(session: RunSession | undefined): SlotState {
  if (!session || session.run.ended) return { hasChildren: false, awaitsChildren: false }
  const { run } = session
  const hasChildren = run.children.size > 0
  if (isSetAside(session)) return { hasChildren, awaitsChildren: false }
  const { project, slots } = run.spec
  const [key = ''] = run.slotIndex.waiting
  const { concurrency, slot } = run.attempts.get(key) ?? {}
  const ofStep = concurrency && { gate: stepSlotsGateName(project, concurrency.key), request: slot?.request }
  const waitsAt = slots && isQueued(run) ? { gate: slots.name } : ofStep
  return { hasChildren, awaitsChildren: run.awaitedChildren.length > 0, waitsAt }
}
