/**
 * The slots of steps that have a `concurrency` limit. An attempt asks for one when it is ready, is offered once it holds
 * it, and returns it when it ends or stops being ready. Each request has a number that the run never uses again, so a
 * late message about it is harmless, and a rename does not touch it.
 */
import { fingerprint } from '../../common/hash.ts'
import { expected } from '../../common/invariant.ts'
import { LAST_CHANCE_MS } from '../../wire/leases.ts'
import type { Transition } from '../context.ts'
import { deadlineOf } from '../state/attempt-rules.ts'
import type { RunRecords } from '../state/run-records.ts'
import type { LiveAttempt } from '../state/types/attempts.ts'

const MOST_IN_A_MESSAGE = 500
/** The first and the longest time between two checks that a step which holds a slot has a worker. */
const FIRST_CHECK_MS = 30_000
const LONGEST_CHECK_MS = 300_000

/** What the Gate of one concurrency key has yet to hear. */
export interface SlotNews {
  asked: { request: number; step: string; max: number; priority?: number }[]
  returned: number[]
}

/** What it has heard, and which of those requests hold a slot. */
export interface SlotsAnswered {
  key: string
  asked: number[]
  returned: number[]
  held: number[]
}

export const stepSlotsGateName = (project: string, key: string): string => fingerprint('step slots', project, key)

function askerOf({ attempts, slotIndex }: RunRecords, request: number): LiveAttempt | undefined {
  const key = slotIndex.byRequest.get(request)
  return key === undefined ? undefined : attempts.get(key)
}

const askersOf = (run: RunRecords): LiveAttempt[] =>
  Array.from(run.slotIndex.byRequest.keys(), (request) => expected(askerOf(run, request), 'an attempt'))

function tell({ effects }: Transition, key: string): void {
  const last = effects.at(-1)
  if (last?.type !== 'step_slots' || last.key !== key) effects.push({ type: 'step_slots', key })
}

export function askForStepSlots(tx: Transition): void {
  const { attempts, head, slotIndex } = tx.run
  if (head.paused) return
  for (let key = slotIndex.nextToAsk(); key !== undefined; key = slotIndex.nextToAsk()) {
    const attempt = expected(attempts.get(key), `attempt ${key}`)
    head.slotRequests = (head.slotRequests ?? 0) + 1
    attempts.set(key, { ...attempt, slot: { request: head.slotRequests, state: 'asked' } })
    tell(tx, expected(attempt.concurrency, 'a concurrency limit').key)
  }
}

/** Gives up the slot of that step's attempt, or its place in line. */
export function returnSlot(tx: Transition, { key }: Pick<LiveAttempt, 'key'>): void {
  const { attempts, returnedSlots } = tx.run
  const attempt = attempts.get(key)
  if (!attempt?.slot || !attempt.concurrency) return
  returnedSlots.set(String(attempt.slot.request), attempt.concurrency.key)
  attempts.set(key, { ...attempt, slot: undefined })
  tell(tx, attempt.concurrency.key)
}

/** The attempt with its slot held from `now`. A body whose lease has lapsed may still be running, and is given longer. */
export function withSlotHeld(attempt: LiveAttempt, request: number, now: number): LiveAttempt {
  const checkAt = now + FIRST_CHECK_MS + (attempt.lease ? LAST_CHANCE_MS : 0)
  return { ...attempt, slot: { request, state: 'held', checkAt } }
}

/** Its workers may only be busy, and then it would starve if it gave up its slot. */
export function checkForWorker({ run, effects, now }: Transition, attempt: LiveAttempt): void {
  const slot = expected(attempt.slot, 'a slot')
  const checks = (slot.checks ?? 0) + 1
  const checkAt = now + Math.min(FIRST_CHECK_MS * checks, LONGEST_CHECK_MS)
  run.attempts.set(attempt.key, { ...attempt, slot: { ...slot, checks, checkAt } })
  if (effects.at(-1)?.type !== 'check_workers') effects.push({ type: 'check_workers' })
}

export function takeUnserved(tx: Transition, requests: number[]): void {
  for (const request of requests) {
    const attempt = askerOf(tx.run, request)
    if (attempt && tx.run.slotIndex.overdue.has(attempt.key)) offerWithoutSlot(tx, attempt)
  }
}

/** A step that no worker serves must not keep the slot from steps that one does. */
export function offerWithoutSlot(tx: Transition, attempt: LiveAttempt): void {
  tx.run.attempts.set(attempt.key, { ...attempt, unserved: true })
  returnSlot(tx, attempt)
}

/** For a run that is paused, since no worker may take these steps. */
export function returnUnusedSlots(tx: Transition): void {
  for (const attempt of askersOf(tx.run)) if (attempt.status === 'pending') returnSlot(tx, attempt)
}

/** Steps that wait for their rate would keep others from the slots. One whose lease has lapsed may still be running. */
export function returnSlotsOfRate(tx: Transition, rateKey: string): void {
  const { attempts, slotIndex } = tx.run
  for (const key of [...slotIndex.askedByRateKey.get(rateKey)]) if (!attempts.get(key)?.lease) returnSlot(tx, { key })
}

/** A run that is set aside applies no transition, so it gives up each slot as soon as no lease can be using it. */
function isForfeit({ plan }: RunRecords, attempt: LiveAttempt, now: number): boolean {
  return attempt.status === 'pending' || attempt.lease?.inRun === true || deadlineOf(plan, attempt) <= now
}

export function returnForfeitSlots(tx: Transition): void {
  for (const attempt of askersOf(tx.run)) if (isForfeit(tx.run, attempt, tx.now)) returnSlot(tx, attempt)
}

/** The requests of a run that is set aside: those that it gives up, and those that it cannot yet. */
export function slotsWhileSetAside(run: RunRecords, now: number, key?: string): { forfeit: number[]; kept: number[] } {
  const slots = { forfeit: [...run.returnedByKey.get(key ?? '')], kept: [] as number[] }
  for (const attempt of askersOf(run)) {
    if (attempt.slot && (key === undefined || attempt.concurrency?.key === key))
      slots[isForfeit(run, attempt, now) ? 'forfeit' : 'kept'].push(attempt.slot.request)
  }
  return slots
}

export const slotKeysOf = (run: RunRecords): Set<string> =>
  new Set([...askersOf(run).flatMap(({ concurrency }) => concurrency?.key ?? []), ...run.returnedSlots.values()])

export function slotNewsOf(run: RunRecords, key: string): SlotNews {
  const asked = [...run.slotIndex.unanswered.get(key)].slice(0, MOST_IN_A_MESSAGE).map((request) => {
    const { key: step, concurrency, priority } = expected(askerOf(run, request), 'an attempt')
    return { request, step, max: expected(concurrency, 'a concurrency limit').max, priority }
  })
  return {
    asked: asked.sort((a, b) => (b.priority ?? 0) - (a.priority ?? 0)),
    returned: [...run.returnedByKey.get(key)].slice(0, MOST_IN_A_MESSAGE),
  }
}

export function takeSlotAnswers(tx: Transition, answers: SlotsAnswered[]): void {
  for (const answer of answers) takeSlotAnswer(tx, answer)
}

function takeSlotAnswer(tx: Transition, { key, asked, returned, held }: SlotsAnswered): void {
  const { run } = tx
  for (const request of returned) run.returnedSlots.delete(String(request))
  takeStepSlots(tx, held)
  for (const request of asked) {
    const attempt = askerOf(run, request)
    if (attempt?.slot?.state === 'asked')
      run.attempts.set(attempt.key, { ...attempt, slot: { request, state: 'waiting' } })
  }
  if (run.slotIndex.unanswered.get(key).size + run.returnedByKey.get(key).size > 0) tell(tx, key)
}

/** Returns the requests that are still wanted. */
export function takeStepSlots({ run, now }: Transition, requests: number[]): number[] {
  return requests.filter((request) => {
    const attempt = askerOf(run, request)
    if (attempt && attempt.slot?.state !== 'held') run.attempts.set(attempt.key, withSlotHeld(attempt, request, now))
    return attempt !== undefined
  })
}
