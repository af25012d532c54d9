/** Seeds in which the engine's machines do not agree on the time. */
import type { Dice } from './dice.ts'
import type { Ledger } from './ledger.ts'

/** Whole seconds: a rate limit cannot notice a difference that is shorter than a call, and is then out by that much. */
export function drawClockOffsets(dice: Dice): number[] {
  return dice.chance(0.25) ? [0, ...dice.list(1, 3, () => 1_000 * dice.between(-5, 5))] : [0]
}

/**
 * The checks hold the ledger's true times against those that the engine recorded, which are out by up to `errorMs`.
 * So each is moved by that much, to the side on which it promises less.
 */
export function allowForClocks({ messages, pauses, erasures, executions, schedule }: Ledger, errorMs: number): void {
  for (const message of messages) {
    message.sentMs -= errorMs
    if (message.acknowledged) message.acknowledged.atMs += errorMs
  }
  for (const pause of pauses) {
    pause.acknowledgedMs += errorMs
    pause.resumeSentMs -= errorMs
  }
  for (const erasure of erasures) erasure.askedMs -= errorMs
  for (const execution of executions) if (execution.beganMs !== undefined) execution.beganMs -= errorMs
  if (!schedule) return
  schedule.putMs += errorMs
  schedule.deleteSentMs -= errorMs
}
