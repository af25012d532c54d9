/** Where the Client and the Worker get time and chance. A test can pass a virtual one. */
export interface Runtime {
  /** Epoch milliseconds. */
  now(): number
  /** Calls back once, after `ms`. Returns the function that cancels it. */
  setTimer(callback: () => void, ms: number): () => void
  /** From 0 up to 1, for jitter and span ids. */
  random(): number
  /** A string that nobody else will make. */
  uniqueId(): string
}

/** `setTimeout` fires at once for a longer delay. */
const LONGEST_TIMEOUT_MS = 2 ** 31 - 1

export const systemRuntime: Runtime = {
  now: () => Date.now(),
  setTimer(callback, ms) {
    let handle: ReturnType<typeof setTimeout>
    const arm = (left: number): void => {
      handle =
        left > LONGEST_TIMEOUT_MS
          ? setTimeout(arm, LONGEST_TIMEOUT_MS, left - LONGEST_TIMEOUT_MS)
          : setTimeout(callback, left)
    }
    arm(ms)
    return () => clearTimeout(handle)
  },
  random: () => Math.random(),
  uniqueId: () => crypto.randomUUID(),
}

const steadyClocks = new WeakMap<Runtime, { lastMs: number; offsetMs: number }>()

/** Milliseconds for measuring durations. They never go back, though a machine's clock may be set back. */
export function steadyNow(runtime: Runtime): number {
  if (runtime === systemRuntime) return Math.floor(performance.timeOrigin + performance.now())
  const nowMs = runtime.now()
  const clock = steadyClocks.get(runtime) ?? { lastMs: nowMs, offsetMs: 0 }
  steadyClocks.set(runtime, clock)
  clock.offsetMs += Math.max(0, clock.lastMs - nowMs)
  clock.lastMs = nowMs
  return nowMs + clock.offsetMs
}

/** Rejects with the signal's reason if it aborts first. */
export function sleep(runtime: Runtime, ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted()
    const abort = (): void => {
      cancel()
      reject(signal?.reason)
    }
    const cancel = runtime.setTimer(() => {
      signal?.removeEventListener('abort', abort)
      resolve()
    }, ms)
    signal?.addEventListener('abort', abort, { once: true })
  })
}
