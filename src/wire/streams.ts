import type { StreamEvent } from './generated.ts'

export const MAX_CHUNK_BYTES = 1024 * 1024
/** In one heartbeat or result. */
export const MAX_CHUNKS = 10_000
/** A stream is written at most this often, which keeps it to ten rows a second. */
export const CHUNK_GAP_MS = 100

/** Whether the event is from that step, item or round, or from anything inside it, child runs included. */
export function isFromStep(
  { step_key, path = step_key }: Pick<StreamEvent, 'step_key' | 'path'>,
  key: string,
): boolean {
  return path === key || path.startsWith(`${key}/`) || path.startsWith(`${key}[`)
}

/** A quiet stream gets a comment this often: under the idle timeout of common proxies, and the only sign that it lives. */
export const KEEP_ALIVE_MS = 15_000
