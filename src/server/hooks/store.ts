import { Refusal } from '../../common/errors.ts'
import type { Hook, HookDeliveries, HookRequest } from '../../wire/operations.ts'
import { HOOK_ROOT } from '../../wire/routes.ts'
import type { Page } from '../../wire/runs.ts'
import type { Platform } from '../platform/ports.ts'
import { leasedReads, READ_LEASE_MS } from '../platform/read-lease.ts'
import { type Collections, collectionOf, projectOf, type UnusableDelivery } from '../projects/client.ts'
import { clearLog, readLog } from './log-client.ts'
import { newestFirst } from './log-entries.ts'

const recentHooks = leasedReads<Collections['hooks']>(READ_LEASE_MS, 200)

const notFound = (project: string, name: string): Refusal =>
  new Refusal('not_found', `Project "${project}" has no hook "${name}".`)

function withoutSecret(project: string, { name, hook }: Collections['hooks'], unusable?: UnusableDelivery[]): Hook {
  const path = `${HOOK_ROOT}/${encodeURIComponent(project)}/${name}`
  const { scheme, previous_secret } = hook.verify
  const verify = { scheme, ...(previous_secret !== undefined && { rotating: true }) }
  return { name, project, ...hook, verify, path, unusable }
}

export async function putHook(platform: Platform, project: string, name: string, hook: HookRequest): Promise<Hook> {
  await collectionOf(platform, project, 'hooks').put(name, { name, hook })
  return withoutSecret(project, { name, hook })
}

/** Secret included, so never for an answer. */
export async function loadHook(platform: Platform, project: string, name: string): Promise<HookRequest> {
  const read = () => collectionOf(platform, project, 'hooks').get(name)
  const stored = await recentHooks.get(platform, `${project}/${name}`, read)
  if (!stored) throw notFound(project, name)
  return stored.hook
}

export async function getHook(platform: Platform, project: string, name: string): Promise<Hook> {
  const [hook, unusable] = await Promise.all([
    loadHook(platform, project, name),
    collectionOf(platform, project, 'unusable').get(name),
  ])
  return withoutSecret(project, { name, hook }, unusable?.deliveries)
}

export async function listHooks(
  platform: Platform,
  project: string,
  cursor?: string,
): Promise<{ hooks: Hook[]; page: Page }> {
  // Only hooks have unusable deliveries, so that page reaches at least as far as the page of hooks.
  const [{ entries, page }, unusable] = await Promise.all([
    collectionOf(platform, project, 'hooks').list(cursor),
    collectionOf(platform, project, 'unusable').list(cursor),
  ])
  const byHook = new Map(unusable.entries.map(({ name, deliveries }) => [name, deliveries]))
  return { hooks: entries.map((entry) => withoutSecret(project, entry, byHook.get(entry.name))), page }
}

/** The unusable ones come from the hook's own list, where they are stored before the sender is answered. */
export async function listDeliveries(platform: Platform, project: string, name: string): Promise<HookDeliveries> {
  const { unusable = [] } = await getHook(platform, project, name)
  const { deliveries, refused } = await readLog({ platform, project, name })
  const others = unusable.map((delivery) => ({ ...delivery, outcome: 'unusable' as const }))
  return { deliveries: newestFirst([...deliveries, ...others]), refused }
}

export function recordUnusable(
  platform: Platform,
  project: string,
  name: string,
  delivery: UnusableDelivery,
): Promise<void> {
  return projectOf(platform, project).recordUnusable({ name, delivery })
}

export async function deleteHook(platform: Platform, project: string, name: string): Promise<void> {
  const existed = await collectionOf(platform, project, 'hooks').remove(name)
  await clearLog({ platform, project, name })
  if (!existed) throw notFound(project, name)
}
