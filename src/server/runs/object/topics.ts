import { holderOf, type RunState, treeHasEnded } from '../../../engine/index.ts'
import { STREAM_TOPIC } from '../client.ts'
import type { RunLog } from './log.ts'

/** Whether a router that listens for one of the topics in `../client.ts` should be woken. */
export function hasNews(run: RunState, log: RunLog, topic: string): boolean {
  if (topic === STREAM_TOPIC) return treeHasEnded(run)
  const [kind, seen = Infinity, leaseId = ''] = topic.split(' ')
  if (kind !== 'steps') return run.ended || (kind === 'journal' ? log.nextSeq - 1 : log.last) > Number(seen)
  const body = holderOf(run, leaseId)
  return !body || run.made(body.key).length > Number(seen)
}
