/** A router gathers what it has to tell a hook's log, and no sender waits for that. What a crash loses is only the note. */
import { LRUCache } from 'lru-cache'
import { timestamp } from '../../common/time.ts'
import type { HookDeliveries, HookDelivery } from '../../wire/operations.ts'
import { logUnlessRefusal } from '../platform/alarms.ts'
import { type Platform, perIsolate, sleep } from '../platform/ports.ts'
import { stub } from '../platform/rpc.ts'
import type { HookLogCalls } from './log.ts'
import { emptyLog, joinLogs } from './log-entries.ts'

export interface HookAddress {
  platform: Platform
  project: string
  name: string
}

const SENT_EVERY_MS = 1_000
/** The request that was to send a batch may be cut short. After this long another takes its place. */
const LOST_AFTER_MS = 5_000

interface Batch {
  unsent?: HookDeliveries
  /** When `unsent` is to leave, or else when the last batch left. */
  sendAt: number
}

const batchesOf = perIsolate(() => new LRUCache<string, Batch>({ max: 200 }))

const nameOf = ({ project, name }: HookAddress): string => `${project}/${name}`
const logOf = (hook: HookAddress) => stub<HookLogCalls>(hook.platform, 'HookLog', nameOf(hook))

async function send(hook: HookAddress, batch: Batch | undefined): Promise<void> {
  const news = batch?.unsent
  if (!news) return
  batch.unsent = undefined
  await logOf(hook)
    .add(news)
    .catch((error: unknown) => logUnlessRefusal(hook.platform, error))
}

function note(hook: HookAddress, news: HookDeliveries): void {
  const { platform } = hook
  const now = platform.now()
  const batch = batchesOf(platform).get(nameOf(hook)) ?? { sendAt: -Infinity }
  batchesOf(platform).set(nameOf(hook), batch)
  const isPlanned = batch.unsent !== undefined && now < batch.sendAt + LOST_AFTER_MS
  batch.unsent = joinLogs(batch.unsent ?? emptyLog(), news)
  if (isPlanned) return
  const delayMs = Math.min(batch.sendAt + SENT_EVERY_MS - now, SENT_EVERY_MS)
  batch.sendAt = now + Math.max(delayMs, 0)
  platform.background(delayMs > 0 ? sleep(platform, delayMs).then(() => send(hook, batch)) : send(hook, batch))
}

export function noteDelivery(hook: HookAddress, delivery: HookDelivery): void {
  note(hook, { deliveries: [delivery], refused: [] })
}

/** `message` must hold nothing that the caller chose. */
export function noteRefusal(hook: HookAddress, message: string): void {
  const at = timestamp(hook.platform.now())
  note(hook, { deliveries: [], refused: [{ message, count: 1, first_at: at, last_at: at }] })
}

export async function readLog(hook: HookAddress): Promise<HookDeliveries> {
  await send(hook, batchesOf(hook.platform).get(nameOf(hook)))
  return logOf(hook).read()
}

export function clearLog(hook: HookAddress): Promise<void> {
  const batch = batchesOf(hook.platform).get(nameOf(hook))
  if (batch) batch.unsent = undefined
  return logOf(hook).clear()
}
