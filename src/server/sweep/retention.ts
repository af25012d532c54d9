import { Refusal } from '../../common/errors.ts'
import { DAY_MS } from '../../common/limits.ts'
import type { ProjectSettings } from '../../wire/operations.ts'
import type { RetentionPolicy } from '../catalog/calls.ts'
import { readRetention, writeRetention } from '../catalog/client.ts'
import type { Platform } from '../platform/ports.ts'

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

export function deploymentRetentionMs({ variables }: Platform): number | undefined {
  const text = variables.STEPWARD_RETENTION_DAYS?.trim()
  if (!text) return undefined
  if (Number(text) > 0 && Number.isFinite(Number(text))) return Number(text) * DAY_MS
  throw new Refusal('internal_error', 'STEPWARD_RETENTION_DAYS must be a number above 0.')
}

export const retentionMsOf = (
  { retention, defaultRetentionMs }: RetentionPolicy,
  project: string,
): number | undefined => retention?.find(([name]) => name === project)?.[1] ?? defaultRetentionMs

/** The part of a policy that concerns one project. */
export const policyFor = (policy: RetentionPolicy, project: string): RetentionPolicy => ({
  defaultRetentionMs: retentionMsOf(policy, project),
})
