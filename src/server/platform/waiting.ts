import type { Platform } from './ports.ts'

/** How long an object may hold a request open. After that the router listens, and the object can sleep. */
export const HOLD_OPEN_MS = 1_000

/** Waits for `work`, but no longer than `limitMs`, and leaves no timer behind. */
export async function within(platform: Platform, limitMs: number, work: Promise<unknown>): Promise<void> {
  let cancel = (): void => {}
  const timeout = new Promise<void>((resolve) => {
    cancel = platform.setTimer(limitMs, resolve)
  })
  await Promise.race([work, timeout]).finally(cancel)
}

/** Lets requests wait for a condition that other requests bring about. */
export class Condition {
  readonly #platform: Platform
  readonly #checks = new Set<() => void>()

  constructor(platform: Platform) {
    this.#platform = platform
  }

  async until(holds: () => boolean, limitMs: number, signal?: AbortSignal): Promise<void> {
    if (limitMs <= 0 || holds() || signal?.aborted) return
    let check = (): void => {}
    const met = new Promise<void>((resolve) => {
      check = () => holds() && resolve()
      signal?.addEventListener('abort', () => resolve())
    })
    this.#checks.add(check)
    await within(this.#platform, limitMs, met)
    this.#checks.delete(check)
  }

  changed(): void {
    for (const check of this.#checks) check()
  }
}
