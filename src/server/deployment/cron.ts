import { Refusal } from '../../common/errors.ts'
import { logUnlessRefusal } from '../platform/alarms.ts'
import type { Platform } from '../platform/ports.ts'
import { isSweepEnabled } from '../sweep/enable.ts'
import { sweep } from '../sweep/sweep.ts'
import { deploymentOf } from './client.ts'

/** What the Cron Trigger does. Nobody sees how it ends, so that is noted for `stepward doctor`. */
export async function sweepOnCron(platform: Platform): Promise<void> {
  // Without KV it cannot know. Repairs matter more than where an object is made.
  if (!(await isSweepEnabled(platform).catch(() => true))) return
  await platform.placement?.check('read')
  let error: string | undefined
  try {
    await sweep(platform)
  } catch (thrown) {
    error = thrown instanceof Refusal ? thrown.message : "A fault, which is in the Worker's logs."
    throw thrown
  } finally {
    await deploymentOf(platform)
      .noteSweep({ error })
      .catch((fault: unknown) => logUnlessRefusal(platform, fault))
  }
}
