import { publishEvent } from '../../src/server/events/publish.ts'
import { readJournal } from '../../src/server/runs/reads.ts'
import { signalRun } from '../../src/server/runs/signals.ts'
import type { JournalEvent } from '../../src/wire/runs.ts'
import { CANCEL_EVENT, EVENT_NAMES } from './generator/input.ts'
import { ms } from './history.ts'
import type { Message } from './ledger.ts'
import { PROJECT, pauseUpTo, type Stage } from './stage.ts'

/** So few that runs compete for events. */
export const KEYS = ['k0', 'k0', 'k1']

/** Publishes an event, or signals `runId`, or with `stepKey` one wait of that run. */
async function send(stage: Stage, event: string, key: string, runId?: string, stepKey?: string): Promise<void> {
  const { dice, features, network, ledger, world } = stage
  const id = `event-${ledger.messages.length}`
  const request = { event, event_id: id, payload: { id, n: dice.between(0, 9), items: [1, 2] } }
  const broadcast = features.has('broadcast') && dice.chance(0.4)
  const message: Message = {
    id,
    event,
    sentMs: world.clock.now(),
    ...(runId ? { runId, stepKey } : { key, broadcast }),
  }
  ledger.messages.push(message)
  const receipt = runId
    ? await network.insistUnless(['not_found', 'conflict'], (caller) =>
        signalRun(caller, runId, { ...request, step_key: stepKey }),
      )
    : await network.insist((caller) => publishEvent(caller, { ...request, project: PROJECT, key, broadcast }))
  if (receipt) message.acknowledged = { atMs: world.clock.now(), outcome: receipt.outcome }
}

export async function sendAtRandom(stage: Stage, runId?: string): Promise<void> {
  const { dice, features } = stage
  await pauseUpTo(stage, 60_000)
  const cancels = !runId && features.has('cancel_on') && dice.chance(0.4)
  await send(stage, cancels ? CANCEL_EVENT : dice.pick(EVENT_NAMES), dice.pick(KEYS), runId)
}

/** Follows the journals of a tree, and aims events at the two ends of each wait, where the races are. */
export async function watchAndAnswer(stage: Stage, runId: string, rootId = runId): Promise<void> {
  const { dice, network, ledger } = stage
  const sideWork: Promise<void>[] = []
  for (let after = -1, ended = false; !ended; ) {
    const page = await network.insistUnless(['not_found'], (caller) =>
      readJournal(caller, runId, { after, limit: 1_000, waitMs: 600_000 }),
    )
    for (const entry of page?.events ?? []) {
      const { kind, payload, seq } = entry
      ledger.entries.push(entry)
      after = seq
      if (kind === 'run_waiting' && payload.reason === 'event')
        sideWork.push(...dice.list(0, 2, () => answer(stage, entry, rootId)))
      if (kind !== 'child_started') continue
      sideWork.push(pauseUpTo(stage, 3_000).then(() => watchAndAnswer(stage, String(payload.child_run_id), rootId)))
    }
    for (const work of sideWork) stage.spawn(work)
    ended = page?.ended ?? true
  }
  await Promise.all(sideWork)
}

async function answer(stage: Stage, { run_id, payload }: JournalEvent, rootId: string): Promise<void> {
  const { dice, features, world } = stage
  const leftMs = ms(String(payload.until)) - world.clock.now()
  await world.clock.sleep(dice.chance(0.5) ? dice.duration(2_000) - 1 : leftMs + 3 - dice.duration(2_000))
  const [event, key] = [String(dice.pick([payload.event].flat())), String(payload.key)]
  if (!features.has('signals') || dice.chance(0.4)) await send(stage, event, key)
  else if (dice.chance(0.5)) await send(stage, event, key, rootId)
  else await send(stage, event, key, run_id, String(payload.step_key))
}
