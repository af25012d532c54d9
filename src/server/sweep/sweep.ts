/** Wakes runs and schedules whose alarm was lost, and erases runs past retention. Idle, it reads each volume once. */
import { Refusal } from '../../common/errors.ts'
import { DAY_MS } from '../../common/limits.ts'
import type { ProjectSettings, SweepReport } from '../../wire/operations.ts'
import { catalogOf } from '../catalog/address.ts'
import type { Errands } from '../catalog/catalog.ts'
import type { Retention } from '../catalog/retention.ts'
import { eraseIfEnded } from '../erasure/erase.ts'
import { mapInParallel } from '../platform/parallel.ts'
import type { Platform } from '../platform/ports.ts'
import { allShards } from '../platform/shards.ts'
import { runOf } from '../runs/client.ts'
import { MAX_TREE_VISITS } from '../runs/tree.ts'
import { checkSchedules } from '../schedules/client.ts'

interface Round {
  platform: Platform
  report: SweepReport
  /** Calls to runs that one shard may take. */
  budget: number
  policy: { defaultRetentionMs?: number; retention?: Retention }
}

export async function sweep(platform: Platform): Promise<SweepReport> {
  const shards = allShards(platform)
  const policy = { defaultRetentionMs: deploymentRetentionMs(platform) }
  const round: Round = { platform, report: { woken: 0, erased: 0 }, budget: MAX_TREE_VISITS / shards.length, policy }
  const failures: unknown[] = []
  for (const shard of shards) {
    await sweepShard(round, shard).catch((error: unknown) => failures.push(error))
    // The first shard has the projects' own settings. Without them, erasing by the deployment's could take too much.
    if (!round.policy.retention) round.policy = { retention: [] }
  }
  if (failures.length > 0) throw failures[0]
  return round.report
}

async function sweepShard({ platform, report, budget, policy }: Round, shard: number): Promise<void> {
  // One run's trouble must not keep the rest waiting; the next sweep tries it again.
  const tolerate = (error: unknown): void => platform.logFault(error)
  let left = Math.ceil(budget)
  for (let volume = 0, overdueAfter: string | undefined; ; ) {
    const catalog = catalogOf(platform, shard, volume)
    const errands: Errands = await catalog.errands({ ...policy, overdueAfter })
    const overdue = errands.overdue.slice(0, left)
    const expired = errands.expired.slice(0, left - overdue.length)
    const erasedBefore = report.erased
    policy.retention = errands.retention
    left -= overdue.length + expired.length
    await mapInParallel(overdue, async ({ runId, rowKey }) => {
      const exists = await runOf(platform, runId).repair().catch(tolerate)
      if (exists) report.woken++
      else if (exists === false) await catalog.drop({ rowKey })
    })
    await checkSchedules(platform, errands.schedules)
    await mapInParallel(expired, (runId) =>
      eraseIfEnded({ platform }, runId).then(({ erased }) => {
        report.erased += erased
      }, tolerate),
    )
    overdueAfter = errands.overdueAfter
    if (left === 0) return
    if (overdueAfter || report.erased > erasedBefore) continue
    if (!errands.sealed) return
    volume++
  }
}

export async function getRetention(platform: Platform, project: string): Promise<ProjectSettings> {
  return { retention_ms: new Map(await catalogOf(platform, 0, 0).retention()).get(project) ?? null }
}

export async function setRetention(
  platform: Platform,
  project: string,
  { retention_ms }: ProjectSettings,
): Promise<ProjectSettings> {
  await catalogOf(platform, 0, 0).setRetention({ project, retentionMs: retention_ms })
  return { retention_ms }
}

function deploymentRetentionMs({ variables }: Platform): number | undefined {
  const text = variables.STEPWARD_RETENTION_DAYS?.trim()
  if (!text) return undefined
  if (Number(text) > 0 && Number.isFinite(Number(text))) return Number(text) * DAY_MS
  throw new Refusal('internal_error', 'STEPWARD_RETENTION_DAYS must be a number above 0.')
}
