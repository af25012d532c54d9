import { Refusal } from '../../definition/errors.ts'
import type { Hook, HookRequest } from '../../protocol/operations.ts'
import type { Page } from '../../protocol/runs.ts'
import type { Shelves } from '../objects/project.ts'
import { leasedReads, READ_LEASE_MS } from '../objects/read-lease.ts'
import type { Platform } from '../platform.ts'
import { shelfOf } from './shelves.ts'

export const HOOK_ROOT = '/v1/hooks'

const recentHooks = leasedReads<Shelves['hooks']>(READ_LEASE_MS, 200)

const notFound = (project: string, name: string): Refusal =>
  new Refusal('not_found', `Project "${project}" has no hook "${name}".`)

function withoutSecret(project: string, { name, hook }: Shelves['hooks']): Hook {
  const path = `${HOOK_ROOT}/${encodeURIComponent(project)}/${name}`
  return { name, project, ...hook, verify: { scheme: hook.verify.scheme }, path }
}

export async function putHook(platform: Platform, project: string, name: string, hook: HookRequest): Promise<Hook> {
  await shelfOf(platform, project, 'hooks').put(name, { name, hook })
  return withoutSecret(project, { name, hook })
}

/** Secret included, so never for an answer. */
export async function loadHook(platform: Platform, project: string, name: string): Promise<HookRequest> {
  const read = () => shelfOf(platform, project, 'hooks').get(name)
  const stored = await recentHooks.get(platform, `${project}/${name}`, read)
  if (!stored) throw notFound(project, name)
  return stored.hook
}

export async function getHook(platform: Platform, project: string, name: string): Promise<Hook> {
  return withoutSecret(project, { name, hook: await loadHook(platform, project, name) })
}

export async function listHooks(
  platform: Platform,
  project: string,
  cursor?: string,
): Promise<{ hooks: Hook[]; page: Page }> {
  const { entries, page } = await shelfOf(platform, project, 'hooks').list(cursor)
  return { hooks: entries.map((entry) => withoutSecret(project, entry)), page }
}

export async function deleteHook(platform: Platform, project: string, name: string): Promise<void> {
  if (!(await shelfOf(platform, project, 'hooks').remove(name))) throw notFound(project, name)
}
