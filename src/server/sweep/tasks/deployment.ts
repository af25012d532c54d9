import { shardCatalogOf } from '../../catalog/address.ts'
import type { DueCatalog, RetentionPolicy } from '../../catalog/calls.ts'
import { oldestFirst } from '../../catalog/shard/directory.ts'
import { mapInParallel } from '../../platform/parallel.ts'
import type { Platform } from '../../platform/ports.ts'
import { shardCount } from '../../platform/shards.ts'
import { CALLS_PER_TURN, sweeperOf, type Task, type TaskOf, type Turn } from '../client.ts'
import { policyFor } from '../retention.ts'

/** They fit in a row. Any others are younger, and wait for the next sweep. */
const MAX_CATALOGS = 5_000

interface Survey {
  tasks: Task[]
  policy: RetentionPolicy
  calls: number
  failures: unknown[]
}

export async function sweepDeployment(
  platform: Platform,
  { code, left }: TaskOf<'deployment'>,
  given: RetentionPolicy,
): Promise<Turn> {
  const { tasks, policy, calls, failures } = left
    ? { tasks: left, policy: given, calls: 1, failures: [] as unknown[] }
    : await survey(platform, code, given)
  const later = tasks.splice(Math.max(0, CALLS_PER_TURN - calls))
  const turn: Turn = { woken: 0, erased: 0, next: later.length > 0 ? { kind: 'deployment', left: later } : undefined }
  await mapInParallel(tasks, async (task) => {
    const own = task.kind === 'catalog' ? policyFor(policy, task.address.project) : policy
    try {
      const { woken, erased, has_more } = await sweeperOf(platform, task).work({ task, policy: own })
      turn.woken += woken
      turn.erased += erased
      turn.othersGoOn ||= has_more
    } catch (error) {
      failures.push(error)
    }
  })
  return { ...turn, failure: failures[0] }
}

/** Asks each shard what is due. A shard that is down holds up no other. */
async function survey(platform: Platform, code: string | undefined, given: RetentionPolicy): Promise<Survey> {
  const found: Survey = { tasks: code ? [{ kind: 'release', code }] : [], policy: given, calls: 0, failures: [] }
  const catalogs: DueCatalog[] = []
  let shards = shardCount(platform)
  const ask = async (shard: number, volume: number): Promise<void> => {
    found.calls++
    const work = await shardCatalogOf(platform, shard, volume).errands({
      ...found.policy,
      shards: shard + volume === 0 ? shards : undefined,
    })
    shards = work.shards ?? shards
    found.policy = { ...found.policy, retention: work.retention }
    if (work.schedules.length > 0) found.tasks.push({ kind: 'checks' })
    if (work.hasOldRows || work.overdue.length + work.expired.length > 0)
      found.tasks.push({ kind: 'old_rows', shard, volume })
    catalogs.push(...(work.catalogs ?? []))
    if (work.sealed) await ask(shard, volume + 1)
  }
  const askShard = (shard: number): Promise<unknown> => ask(shard, 0).catch((error) => found.failures.push(error))
  await askShard(0)
  // The first shard has the projects' own settings. Without them, erasing by the deployment's could take too much.
  if (!found.policy.retention) found.policy = { retention: [] }
  await mapInParallel(
    Array.from({ length: shards - 1 }, (_, index) => index + 1),
    askShard,
  )
  for (const { since: _, ...address } of oldestFirst(catalogs).slice(0, MAX_CATALOGS))
    found.tasks.push({ kind: 'catalog', address })
  return found
}
