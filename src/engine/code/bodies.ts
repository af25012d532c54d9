/** The side of a body that makes steps from code: it is woken by them, and they end with it. */
import type { Step } from '../../definition/plan.ts'
import type { Transition } from '../context.ts'
import { stopStep } from '../frames.ts'
import { sealMade } from '../rerun/made-steps.ts'
import { claimDeadline } from '../state/attempt-rules.ts'
import type { MadeSteps } from '../state/types/steps.ts'

/** Puts a suspended body back on offer. */
export function wakeBody({ run, now }: Transition, bodyKey: string): void {
  const attempt = run.attempts.get(bodyKey)
  if (!attempt?.suspended) return
  const woken = { ...attempt, suspended: undefined }
  run.attempts.set(bodyKey, { ...woken, claimBy: claimDeadline(run.plan, woken, now) })
}

/** Stops what is still open, which ends it at once, and gives all that the body made. */
export function endMadeSteps(tx: Transition, { key }: Step): MadeSteps | undefined {
  const { run } = tx
  const stop = run.frames.get(key)?.stop === 'abandon' ? 'abandon' : 'cancel'
  for (const member of [...run.frameIndex.liveMembers.get(key)]) stopStep(tx, run.step(member), stop)
  return sealMade(run, key)
}
