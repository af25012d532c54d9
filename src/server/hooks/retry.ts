import { isRefusal } from '../../common/errors.ts'
import { retryDelayMs } from '../platform/alarms.ts'
import { retryAfterMsOf } from '../platform/overload.ts'
import { type Platform, sleep } from '../platform/ports.ts'

/** Slack waits 3 seconds for an answer and GitHub 10. Few other senders wait less than 5. */
export function retryWindowMs({ headers }: Request): number {
  if (headers.has('x-slack-signature')) return 2_000
  return headers.has('x-github-delivery') ? 8_000 : 4_000
}

/** Repeats `work` while it is `unavailable`, until the deadline. A try that failed may still have had its effect. */
export async function retryUntil<Result>(
  platform: Platform,
  deadline: number,
  work: () => Promise<Result>,
): Promise<Result> {
  const since = platform.now()
  for (;;) {
    try {
      return await work()
    } catch (error) {
      const leftMs = deadline - platform.now()
      if (!isRefusal(error, 'unavailable') || leftMs <= retryAfterMsOf(error)) throw error
      const delayMs = Math.max(retryDelayMs(platform.now() - since), retryAfterMsOf(error))
      await sleep(platform, Math.min(delayMs, leftMs))
    }
  }
}
