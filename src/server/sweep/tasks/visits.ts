/** One call to one run, which is counted in `turn`. Its trouble must not hold up the rest, so the next sweep tries again. */
import { eraseIfEnded } from '../../erasure/erase.ts'
import { logUnlessRefusal } from '../../platform/alarms.ts'
import type { Platform } from '../../platform/ports.ts'
import { runOf } from '../../runs/client.ts'
import type { Turn } from '../client.ts'

export async function wake(platform: Platform, runId: string, turn: Turn): Promise<'gone' | undefined> {
  const exists = await runOf(platform, runId)
    .repair()
    .catch((error: unknown) => logUnlessRefusal(platform, error))
  if (exists) turn.woken++
  return exists === false ? 'gone' : undefined
}

export async function eraseExpired(
  platform: Platform,
  runId: string,
  turn: Turn,
): Promise<'gone' | 'in_flight' | undefined> {
  const erasure = await eraseIfEnded({ platform }, runId).catch((error: unknown) => logUnlessRefusal(platform, error))
  if (!erasure) return undefined
  turn.erased += erasure.erased
  return erasure.runs_in_flight > 0 ? 'in_flight' : erasure.erased === 0 ? 'gone' : undefined
}
