/** A worker whose slots all hold long steps makes no claim, so the router tells the Queue of its heartbeats now and then. */
import { LRUCache } from 'lru-cache'
import { logUnlessRefusal } from '../platform/alarms.ts'
import { type Platform, perIsolate } from '../platform/ports.ts'
import { type BusyWorker, FIRST_QUEUE, queueOf, SEEN_EVERY_MS } from './client.ts'

const toldAtOf = perIsolate(() => new LRUCache<string, number>({ max: 1_000 }))

export function noteBusyWorker(platform: Platform, { project, workerId }: BusyWorker): void {
  const toldAt = toldAtOf(platform)
  const key = `${project}/${workerId}`
  // An object that reports is a Runner, which is no polling worker.
  if (platform.inObject || platform.now() - (toldAt.get(key) ?? -Infinity) < SEEN_EVERY_MS) return
  toldAt.set(key, platform.now())
  const told = queueOf(platform, project, FIRST_QUEUE).heardFrom({ workerId })
  platform.background(told.catch((error: unknown) => logUnlessRefusal(platform, error)))
}
