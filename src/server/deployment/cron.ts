import { Refusal } from '../../common/errors.ts'
import { logUnlessRefusal } from '../platform/alarms.ts'
import type { Platform } from '../platform/ports.ts'
import { sweep } from '../sweep/sweep.ts'
import { deploymentOf } from './client.ts'

/** What the Cron Trigger does. Nobody sees how it ends, so that is noted for `stepward doctor`. */
export async function sweepOnCron(platform: Platform): Promise<void> {
  await platform.placement?.check('sweep')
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
