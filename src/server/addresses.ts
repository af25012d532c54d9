/** Which object holds what. */

import { Refusal } from '../common/errors.ts'
import { fingerprint } from '../common/hash.ts'
import { describeValue } from '../common/json.ts'
import type { Catalog } from './catalog/catalog.ts'
import type { Queue } from './dispatch/queue.ts'
import type { Mailbox } from './events/mailbox.ts'
import type { Gate } from './limits/gate.ts'
import type { Platform } from './platform/ports.ts'
import { type Stub, stub } from './platform/rpc.ts'
import type { Run } from './runs/object/run.ts'

const RUN_ID = /^run_[0-9a-f]{32}$/
const MAX_SHARDS = 256

export function noSuchRun(runId: string): Refusal {
  return new Refusal(
    'not_found',
    RUN_ID.test(runId)
      ? `There is no run ${runId}.`
      : `${describeValue(runId)} is not a run id, which is run_ and 32 hex digits.`,
  )
}

export function runOf(platform: Platform, runId: string): Stub<Run> {
  if (!RUN_ID.test(runId)) throw noSuchRun(runId)
  return stub(platform, 'Run', runId)
}

/** A run stays on the shard that it began on, and readers visit all, so the count can be raised at any time. */
function shardCount({ variables }: Platform): number {
  const count = Number(variables.STEPWARD_SHARDS || 1)
  if (Number.isInteger(count) && count >= 1 && count <= MAX_SHARDS) return count
  throw new Refusal('internal_error', `STEPWARD_SHARDS must be a whole number from 1 to ${MAX_SHARDS}.`)
}

export function allShards(platform: Platform): number[] {
  return Array.from({ length: shardCount(platform) }, (_, shard) => shard)
}

/** `id` ends in hex digits that are as good as random. */
export function shardFor(platform: Platform, id: string): number {
  return Number.parseInt(id.slice(-6), 16) % shardCount(platform)
}

export const queueName = (project: string, shard: number): string => `${project}/${shard}`

export function queueOf(platform: Platform, project: string, shard: number): Stub<Queue> {
  return stub(platform, 'Queue', queueName(project, shard))
}

/** Named by a hash, so that a key leaves no trace of itself. */
export const mailboxName = (project: string, event: string, key: string): string => fingerprint(project, event, key)

export function mailboxOf(platform: Platform, project: string, event: string, key: string): Stub<Mailbox> {
  return mailboxNamed(platform, mailboxName(project, event, key))
}

export function mailboxNamed(platform: Platform, name: string): Stub<Mailbox> {
  return stub(platform, 'Mailbox', name)
}

/** Each shard is a chain of volumes: a full one is sealed, and later runs go to the next. */
export function catalogOf(platform: Platform, shard: number, volume: number): Stub<Catalog> {
  return stub(platform, 'Catalog', `${shard}/${volume}`)
}

export function gateOf(platform: Platform, name: string): Stub<Gate> {
  return stub(platform, 'Gate', name)
}
