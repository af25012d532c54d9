import { wakeWaitingRuns } from '../../embedded/release.ts'
import { withinCallLimit } from '../../platform/call-limit.ts'
import type { Platform } from '../../platform/ports.ts'
import type { Turn } from '../client.ts'

/** After a deploy that no request has followed, this is what publishes it. */
export async function renewRelease(own: Platform): Promise<Turn> {
  const platform = withinCallLimit(own)
  if (platform.code) await wakeWaitingRuns(platform, await platform.code.release(platform, { recheck: true }))
  return { woken: 0, erased: 0 }
}
