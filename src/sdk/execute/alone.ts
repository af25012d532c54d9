/** Bodies that may be crashing their process take turns, so that the next crash shows which one it is. */
import { type Runtime, sleep, steadyNow } from '../runtime.ts'

const POLL_MS = 100
/** An object can be reset while its isolate lives on, so a turn lapses unless its holder renews it. */
const RENEWAL_MS = 1_000

/** By process. A plain value that is polled, since in a Worker a promise belongs to the request that made it. */
const turns = new WeakMap<object, { until: number }>()

/** Resolves to the function that ends the turn, which also ends by itself after `ms`. */
export async function takeTurn(
  runtime: Runtime,
  process: object,
  ms: number,
  signal: AbortSignal,
): Promise<() => void> {
  while ((turns.get(process)?.until ?? 0) > steadyNow(runtime)) await sleep(runtime, POLL_MS, signal)
  const endsAt = steadyNow(runtime) + ms
  const turn = { until: 0 }
  let cancel: (() => void) | undefined
  const renew = (): void => {
    turn.until = Math.min(endsAt, steadyNow(runtime) + 3 * RENEWAL_MS)
    if (turn.until < endsAt) cancel = runtime.setTimer(renew, RENEWAL_MS)
  }
  renew()
  turns.set(process, turn)
  return () => {
    cancel?.()
    turn.until = 0
  }
}
