/** All that runs a project's steps, in the three places. */
import type { ListedWorker, Release, WorkerList } from '../../wire/operations.ts'
import { FIRST_QUEUE, queueOf } from '../dispatch/client.ts'
import { listEndpoints } from '../endpoints/store.ts'
import type { Platform } from '../platform/ports.ts'

const STATUS_ORDER: ListedWorker['status'][] = ['failing', 'active', 'silent', 'stopped']

function served({ pools, definitions }: Pick<Release, 'pools' | 'definitions'>) {
  const versions = new Map<string, number[]>()
  for (const { id, version } of definitions) versions.set(id, [...(versions.get(id) ?? []), version])
  return { pools, definitions: [...versions].map(([id, versions]) => ({ id, versions })) }
}

export async function listWorkers(platform: Platform, project: string): Promise<WorkerList> {
  const [release, { endpoints, page }, polling] = await Promise.all([
    platform.code?.project === project ? platform.code.release(platform) : undefined,
    listEndpoints(platform, project),
    queueOf(platform, project, FIRST_QUEUE).workers(),
  ])
  const inEngine: ListedWorker[] = release
    ? [{ id: 'engine', kind: 'engine', status: 'active', ...served(release) }]
    : []
  const pushed = endpoints.map((endpoint): ListedWorker => {
    const status = endpoint.status === 'ok' ? 'active' : 'failing'
    return { id: endpoint.name, kind: 'endpoint', status, ...served(endpoint), endpoint }
  })
  const workers = [...inEngine, ...pushed, ...polling.workers.sort((a, b) => (a.id < b.id ? -1 : 1))]
  return {
    workers: workers.sort((a, b) => STATUS_ORDER.indexOf(a.status) - STATUS_ORDER.indexOf(b.status)),
    has_more: page.has_more || polling.has_more,
  }
}
