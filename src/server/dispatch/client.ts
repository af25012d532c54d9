import type { Platform } from '../platform/ports.ts'
import { type Stub, stub } from '../platform/rpc.ts'
import type { Queue } from './queue.ts'

export const queueName = (project: string, shard: number): string => `${project}/${shard}`

export function queueOf(platform: Platform, project: string, shard: number): Stub<Queue> {
  return stub(platform, 'Queue', queueName(project, shard))
}
