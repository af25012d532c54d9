/** Tells the steps that hold a slot and wait for a busy worker from those that have no worker at all. */
import { LRUCache } from 'lru-cache'
import type { ListedWorker } from '../../../wire/operations.ts'
import { DEFAULT_POOL } from '../../../wire/steps.ts'
import { type Platform, perIsolate } from '../../platform/ports.ts'
import { listWorkers } from '../../workers/list.ts'
import { servedByNewer } from './leasing.ts'
import type { Receipt } from './sender.ts'
import type { RunSession } from './session.ts'

/** In a backlog many runs ask at once. */
const LIST_KEPT_MS = 10_000

const listsOf = perIsolate(() => new LRUCache<string, { at: number; workers: ListedWorker[] }>({ max: 20 }))

async function activeWorkers(platform: Platform, project: string): Promise<ListedWorker[]> {
  const kept = listsOf(platform).get(project)
  if (kept && platform.now() - kept.at < LIST_KEPT_MS) return kept.workers
  const workers = (await listWorkers(platform, project)).workers.filter(({ status }) => status === 'active')
  listsOf(platform).set(project, { at: platform.now(), workers })
  return workers
}

export async function checkWorkers(session: RunSession): Promise<Receipt> {
  const { run, platform } = session
  const { project, definitionId, version } = run.spec
  let unserved = [...run.slotIndex.overdue].flatMap((key) => run.attempts.get(key) ?? [])
  for (const { pools, definitions } of unserved.length > 0 ? await activeWorkers(platform, project) : []) {
    const code = definitions?.find(({ id }) => id === definitionId)
    if (unserved.length === 0 || (definitions && !code)) continue
    const servedBy =
      code?.versions && !code.versions.includes(version) ? await servedByNewer(session, code.versions) : undefined
    unserved = unserved.filter(
      ({ pool = DEFAULT_POOL, node }) => !pools.includes(pool) || servedBy?.has(node) === false,
    )
  }
  const requests = unserved.flatMap(({ slot }) => slot?.request ?? [])
  if (requests.length > 0) session.apply({ type: 'steps_unserved', requests })
  return 'done'
}
