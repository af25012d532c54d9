/** Wakes what has lost its alarm, and erases runs past retention. Idle, it makes one call for each shard and one more. */
import { fingerprint } from '../../common/hash.ts'
import type { SweepReport } from '../../wire/operations.ts'
import type { Platform } from '../platform/ports.ts'
import { sweeperOf } from './client.ts'
import { deploymentRetentionMs } from './retention.ts'

/** It calls a single object, which makes every other call. */
export async function sweep(platform: Platform): Promise<SweepReport> {
  const code = platform.code && fingerprint(JSON.stringify(platform.code.describe()))
  const task = { kind: 'deployment', code } as const
  return sweeperOf(platform, task).work({ task, policy: { defaultRetentionMs: deploymentRetentionMs(platform) } })
}
