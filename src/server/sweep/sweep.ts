/** Wakes runs and schedules whose alarm was lost, and erases runs past retention. Idle, it makes one call for each shard. */
import { Refusal } from '../../common/errors.ts'
import { DAY_MS } from '../../common/limits.ts'
import type { ProjectSettings, SweepReport } from '../../wire/operations.ts'
import { projectCatalogOf, shardCatalogOf } from '../catalog/address.ts'
import type { CatalogAddress, DueRun, RetentionPolicy, ShardCatalogCalls, SweepWork } from '../catalog/calls.ts'
import { readRetention, writeRetention } from '../catalog/client.ts'
import { wakeWaitingRuns } from '../embedded/release.ts'
import { eraseIfEnded } from '../erasure/erase.ts'
import { mapInParallel } from '../platform/parallel.ts'
import type { Platform } from '../platform/ports.ts'
import type { Stub } from '../platform/rpc.ts'
import { allShards } from '../platform/shards.ts'
import { runOf } from '../runs/client.ts'
import { MAX_TREE_VISITS } from '../runs/tree.ts'
import { checkSchedules } from '../schedules/client.ts'

const RUNS_AT_ONCE = 200
/** Batches of old rows that one sweep copies, over all shards. */
const MAX_COPIES = 100

/** The sweep of one shard. */
interface ShardSweep {
  platform: Platform
  shard: number
  /** Shared by all shards, as are `policy` and `failures`. */
  report: SweepReport
  policy: RetentionPolicy
  failures: unknown[]
  /** How many more runs it may visit. */
  visitsLeft: number
  copiesLeft: number
}

/** How far the sweep has come in one ProjectCatalog. */
interface Progress {
  address: CatalogAddress
  endedBy?: number
  overdueAfter?: DueRun
  expiredAfter?: DueRun
}

export async function sweep(platform: Platform): Promise<SweepReport> {
  const shards = allShards(platform)
  const report = { woken: 0, erased: 0 }
  const failures: unknown[] = []
  const share = (total: number): number => Math.ceil(total / shards.length)
  let policy: RetentionPolicy = { defaultRetentionMs: deploymentRetentionMs(platform) }
  for (const shard of shards) {
    const limits = { visitsLeft: share(MAX_TREE_VISITS), copiesLeft: share(MAX_COPIES) }
    await sweepShard({ platform, shard, report, policy, failures, ...limits }).catch((error) => failures.push(error))
    // The first shard has the projects' own settings. Without them, erasing by the deployment's could take too much.
    if (!policy.retention) policy = { retention: [] }
  }
  // After a deploy that no request has followed, this is what publishes it.
  await platform.code
    ?.release(platform, { recheck: true })
    .then((release) => wakeWaitingRuns(platform, release))
    .catch((error) => failures.push(error))
  if (failures.length > 0) throw failures[0]
  return report
}

async function sweepShard(sweep: ShardSweep): Promise<void> {
  const { platform, shard, policy } = sweep
  for (let volume = 0, more = true; more; volume++) {
    const catalog = shardCatalogOf(platform, shard, volume)
    const work = await catalog.errands(policy)
    policy.retention = work.retention
    await checkSchedules(platform, work.schedules)
    await sweepOldRows(sweep, catalog, work)
    await sweepProjects(sweep, work.catalogs ?? [])
    for (let left = work.hasOldRows; left && sweep.copiesLeft > 0; sweep.copiesLeft--) {
      left = (await catalog.copyOldRows()).hasOldRows
    }
    more = work.sealed
  }
}

/** Takes at most half of the visits, so that a backlog of old rows does not hold up new runs. */
async function sweepOldRows(sweep: ShardSweep, catalog: Stub<ShardCatalogCalls>, work: SweepWork): Promise<void> {
  const limit = Math.max(0, Math.floor(sweep.visitsLeft / 2))
  const overdue = work.overdue.slice(0, limit)
  const expired = work.expired.slice(0, limit - overdue.length)
  sweep.visitsLeft -= overdue.length + expired.length
  await mapInParallel(overdue, ({ runId, rowKey }) => wake(sweep, runId, () => catalog.drop({ rowKey })))
  await mapInParallel(expired, (runId) => erase(sweep, runId))
}

/** The Catalogs take turns, so that one project's backlog does not hold up the others. */
async function sweepProjects(sweep: ShardSweep, addresses: CatalogAddress[]): Promise<void> {
  const { platform, policy, failures } = sweep
  const settings = new Map(policy.retention)
  // A Catalog takes about three calls of its own, and a request may make only so many.
  let unfinished = addresses.slice(0, Math.max(0, Math.ceil(sweep.visitsLeft / 8))).map((address): Progress => {
    const retentionMs = settings.get(address.project) ?? policy.defaultRetentionMs
    return { address, endedBy: retentionMs === undefined ? undefined : platform.now() - retentionMs }
  })
  while (unfinished.length > 0 && sweep.visitsLeft > 0) {
    const limit = Math.min(Math.ceil(sweep.visitsLeft / unfinished.length), RUNS_AT_ONCE)
    const turns = await mapInParallel(unfinished, (progress) =>
      takeTurn(sweep, progress, limit).catch((error: unknown) => void failures.push(error)),
    )
    unfinished = turns.filter((progress) => progress !== undefined)
  }
}

/** Sees to up to `limit` runs. Returns nothing once the Catalog has no more. */
async function takeTurn(sweep: ShardSweep, progress: Progress, limit: number): Promise<Progress | undefined> {
  const { platform, shard } = sweep
  const { address, ...request } = progress
  const catalog = projectCatalogOf(platform, address)
  const { overdue, expired, nextVisit } = await catalog.dueRuns({ ...request, limit })
  sweep.visitsLeft -= overdue.length + expired.length
  if (nextVisit) {
    await shardCatalogOf(platform, shard, 0).planVisit({ ...address, ...nextVisit })
    return undefined
  }
  const wakeOrRemove = (run: DueRun): Promise<void> => wake(sweep, run.runId, () => catalog.remove(run))
  await mapInParallel(overdue, wakeOrRemove)
  await mapInParallel(expired, async (run) => {
    // A row that outlived its run would be read again by every sweep.
    if ((await erase(sweep, run.runId)) === 'not_found') await wakeOrRemove(run)
  })
  return {
    ...progress,
    overdueAfter: overdue.at(-1) ?? progress.overdueAfter,
    expiredAfter: expired.at(-1) ?? progress.expiredAfter,
  }
}

/** One run's trouble must not keep the rest waiting, so it is only logged. The next sweep tries again. */
async function wake({ platform, report }: ShardSweep, runId: string, removeRow: () => Promise<void>): Promise<void> {
  const exists = await runOf(platform, runId).repair().catch(platform.logFault)
  if (exists) report.woken++
  else if (exists === false) await removeRow()
}

async function erase({ platform, report }: ShardSweep, runId: string): Promise<'not_found' | undefined> {
  const erasure = await eraseIfEnded({ platform }, runId).catch(platform.logFault)
  if (!erasure) return undefined
  report.erased += erasure.erased
  return erasure.erased + erasure.runs_in_flight === 0 ? 'not_found' : undefined
}

export async function getRetention(platform: Platform, project: string): Promise<ProjectSettings> {
  return { retention_ms: new Map(await readRetention(platform)).get(project) ?? null }
}

export async function setRetention(
  platform: Platform,
  project: string,
  { retention_ms }: ProjectSettings,
): Promise<ProjectSettings> {
  await writeRetention(platform, project, retention_ms)
  return { retention_ms }
}

function deploymentRetentionMs({ variables }: Platform): number | undefined {
  const text = variables.STEPWARD_RETENTION_DAYS?.trim()
  if (!text) return undefined
  if (Number(text) > 0 && Number.isFinite(Number(text))) return Number(text) * DAY_MS
  throw new Refusal('internal_error', 'STEPWARD_RETENTION_DAYS must be a number above 0.')
}
