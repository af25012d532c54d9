import { projectCatalogOf, shardCatalogOf } from '../../catalog/address.ts'
import type { DueRun, DueRuns, Exceptions, RetentionPolicy } from '../../catalog/calls.ts'
import type { Platform } from '../../platform/ports.ts'
import { within } from '../../platform/waiting.ts'
import { CALLS_PER_TURN, type TaskOf, type Turn } from '../client.ts'
import { retentionMsOf } from '../retention.ts'
import { eraseExpired, wake } from './visits.ts'

/** All of them are visited at once, so a turn takes a few round trips however far away the runs are. */
const RUNS_PER_TURN = CALLS_PER_TURN - 50
/** A large tree takes long to erase. It finishes by itself, and a backlog does not wait for it. */
const BACKLOG_WAIT_MS = 2_000
/** How long a tree that was still in flight is left alone. */
const IN_FLIGHT_AGAIN_MS = 3_600_000

export async function sweepCatalog(
  platform: Platform,
  { kind, address, ...cursors }: TaskOf<'catalog'>,
  policy: RetentionPolicy,
  isBacklog: boolean,
): Promise<Turn> {
  const catalog = projectCatalogOf(platform, address)
  const retentionMs = retentionMsOf(policy, address.project)
  const endedBy = retentionMs === undefined ? undefined : platform.now() - retentionMs
  const turn: Turn = { woken: 0, erased: 0 }
  // More can fall due while it works. Each round takes up to two calls of its own.
  for (let limit = RUNS_PER_TURN; limit > 0; limit -= 2) {
    const due = await catalog.dueRuns({ ...cursors, endedBy, limit })
    if (due.nextVisit) {
      await shardCatalogOf(platform, address.shard, 0).planVisit({ ...address, ...due.nextVisit })
      return turn
    }
    const exceptions = await visitAll(platform, due, turn, endedBy ?? 0, isBacklog)
    if (Object.values(exceptions).some((runs) => runs.length > 0)) await catalog.noteExceptions(exceptions)
    const { overdue, expired, erased = [] } = due
    cursors.overdueAfter = overdue.at(-1) ?? cursors.overdueAfter
    cursors.expiredAfter = expired.at(-1) ?? cursors.expiredAfter
    cursors.erasedAfter = erased.at(-1)
    limit -= overdue.length + expired.length + erased.length
  }
  return { ...turn, next: { kind, address, ...cursors } }
}

async function visitAll(
  platform: Platform,
  { overdue, expired, erased = [] }: DueRuns,
  turn: Turn,
  endedBy: number,
  isBacklog: boolean,
): Promise<Exceptions> {
  const gone: DueRun[] = []
  const inFlight: DueRun[] = []
  const unfinished = new Set(erased)
  const visits = Promise.all([
    ...overdue.map(async (run) => {
      if ((await wake(platform, run.runId, turn)) === 'gone') gone.push(run)
    }),
    ...erased.map(async (tombstone) => {
      if ((await wake(platform, tombstone.runId, turn)) === 'gone') unfinished.delete(tombstone)
    }),
    ...expired.map(async (run) => {
      const exception = await eraseExpired(platform, run.runId, turn)
      if (exception === 'gone') gone.push(run)
      if (exception === 'in_flight') inFlight.push({ ...run, at: endedBy + IN_FLIGHT_AGAIN_MS })
    }),
  ])
  await (isBacklog ? within(platform, BACKLOG_WAIT_MS, visits) : visits)
  return { gone, inFlight, unfinished: [...unfinished] }
}
