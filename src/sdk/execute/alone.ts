/** Bodies that may be crashing their process take turns, so that the next crash shows which one it is. */
import { type Runtime, sleep } from '../runtime.ts'

const POLL_MS = 100

/** By process. A plain value that is polled, since in a Worker a promise belongs to the request that made it. */
const turns = new WeakMap<object, { until: number }>()

/** Resolves to the function that ends the turn, which also ends by itself after `ms`. */
export async function takeTurn(
  runtime: Runtime,
  process: object,
  ms: number,
  signal: AbortSignal,
): Promise<() => void> {
  while ((turns.get(process)?.until ?? 0) > runtime.now()) await sleep(runtime, POLL_MS, signal)
  const turn = { until: runtime.now() + ms }
  turns.set(process, turn)
  return () => {
    turn.until = 0
  }
}
