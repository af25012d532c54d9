/** Wakes runs and schedules whose alarm was lost, and erases runs past retention. Idle, it reads each volume once. */
import { Refusal } from '../../definition/errors.ts'
import { DAY_MS } from '../../definition/limits.ts'
import type { ProjectSettings, SweepReport } from '../../protocol/operations.ts'
import { allShards, catalogOf, runOf } from '../addresses.ts'
import type { Errands, Retention } from '../objects/catalog.ts'
import type { Platform } from '../platform.ts'
import { eraseIfEnded } from './erasure.ts'
import { mapInParallel } from './parallel.ts'
import { checkSchedules } from './schedules.ts'
import { MAX_TREE_VISITS } from './tree.ts'

export async function sweep(platform: Platform): Promise<SweepReport> {
  const report: SweepReport = { woken: 0, erased: 0 }
  const defaultRetentionMs = deploymentRetentionMs(platform)
  let retention: Retention | undefined
  let visits = 0
  // One run's trouble must not keep the rest waiting; the next sweep tries it again.
  const tolerate = (error: unknown): void => platform.logFault(error)
  for (const shard of allShards(platform)) {
    for (let volume = 0, overdueAfter: string | undefined; ; ) {
      const catalog = catalogOf(platform, shard, volume)
      const errands: Errands = await catalog.errands({ defaultRetentionMs, retention, overdueAfter })
      const erasedBefore = report.erased
      retention = errands.retention
      await mapInParallel(errands.overdue, async ({ runId, rowKey }) => {
        const exists = await runOf(platform, runId).repair().catch(tolerate)
        if (exists) report.woken++
        else if (exists === false) await catalog.drop({ rowKey })
      })
      await checkSchedules(platform, errands.schedules)
      await mapInParallel(errands.expired, (runId) =>
        eraseIfEnded({ platform }, runId).then(({ erased }) => {
          report.erased += erased
        }, tolerate),
      )
      visits += errands.overdue.length + errands.expired.length
      overdueAfter = visits < MAX_TREE_VISITS ? errands.overdueAfter : undefined
      if (overdueAfter || (report.erased > erasedBefore && visits < MAX_TREE_VISITS)) continue
      if (!errands.sealed) break
      volume++
    }
  }
  return report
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
