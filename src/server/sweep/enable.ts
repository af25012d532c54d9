/**
 * An object is made near its first caller and never moves, and a Cron Trigger runs anywhere in the world. So the cron
 * calls only objects that exist. They are made by a request or a run, which then says so in KV, where a read places nothing.
 */
import { deploymentOf } from '../deployment/client.ts'
import { logUnlessRefusal } from '../platform/alarms.ts'
import { type Platform, perIsolate } from '../platform/ports.ts'
import { sweeperOf } from './client.ts'

const KEY = 'sweep'
const TRY_AGAIN_MS = 60_000

const knownTo = perIsolate(() => ({ isEnabled: false, triedAt: -Infinity }))

export async function isSweepEnabled(platform: Platform): Promise<boolean> {
  const known = knownTo(platform)
  if (!known.isEnabled && (await platform.documents.get(KEY)) !== null) known.isEnabled = true
  return known.isEnabled
}

/** Nothing until then. */
export async function sweepEnabledAt(platform: Platform): Promise<number | undefined> {
  return Number(await platform.documents.get(KEY)) || undefined
}

/** It costs an isolate one read of KV, for which nobody waits. */
export function enableSweep(platform: Platform): void {
  const known = knownTo(platform)
  if (known.isEnabled || platform.now() < known.triedAt + TRY_AGAIN_MS) return
  known.triedAt = platform.now()
  const enable = async (): Promise<void> => {
    if (await isSweepEnabled(platform)) return
    await Promise.all([sweeperOf(platform, { kind: 'deployment' }).place(), deploymentOf(platform).read()])
    await platform.documents.put(KEY, String(platform.now()))
    known.isEnabled = true
  }
  platform.background(enable().catch((error: unknown) => logUnlessRefusal(platform, error)))
}
