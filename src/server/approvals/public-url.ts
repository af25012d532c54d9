import type { Platform } from '../platform/ports.ts'

/** Where people reach this deployment. A value that no link could begin with counts as none. */
export function publicUrlOf({ variables }: Platform): string | undefined {
  const url = variables.STEPWARD_PUBLIC_URL?.trim().replace(/\/+$/, '')
  return url && /^https?:\/\/[^\s?#]+$/i.test(url) ? url : undefined
}
