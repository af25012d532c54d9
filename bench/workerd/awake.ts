/** Cloudflare bills an object while it has a request open, a timer pending, or work that it passed to `waitUntil`. */
import { AsyncLocalStorage } from 'node:async_hooks'

const running = new AsyncLocalStorage<Wakefulness>()

/** The objects that are being billed now. */
export const awake = new Set<Wakefulness>()

export class Wakefulness {
  readonly kind: string
  readonly #onSleep: (awakeMs: number) => void
  #holds = 0
  #since = 0

  constructor(state: DurableObjectState, kind: string, onSleep: (awakeMs: number) => void) {
    this.kind = kind
    this.#onSleep = onSleep
    const { waitUntil } = state
    state.waitUntil = (work) => waitUntil.call(state, work.finally(this.hold()))
  }

  /** The timers that `handle` sets, now or later, are this object's. */
  serve<Result>(handle: () => Promise<Result>): Promise<Result> {
    const release = this.hold()
    return running.run(this, handle).finally(release)
  }

  hold(): () => void {
    if (this.#holds++ === 0) this.#since = Date.now()
    awake.add(this)
    return () => {
      if (--this.#holds > 0) return
      awake.delete(this)
      this.#onSleep(Date.now() - this.#since)
    }
  }
}

const releases = new Map<unknown, () => void>()
const { setTimeout: set, clearTimeout: clear } = globalThis

function release(timer: unknown): void {
  releases.get(timer)?.()
  releases.delete(timer)
}

Object.assign(globalThis, {
  setTimeout(fire: () => void, ms?: number) {
    const timer = set(() => {
      release(timer)
      fire()
    }, ms)
    const object = running.getStore()
    if (object) releases.set(timer, object.hold())
    return timer
  },
  clearTimeout(timer: ReturnType<typeof set>) {
    release(timer)
    clear(timer)
  },
})
