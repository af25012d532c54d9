import { AgentError, checkCount } from './errors.ts'

const MAX_TIMER_MS = 2 ** 31 - 1

/** The lifetime of a run, or of one call inside it. It ends with its parent, one of its signals, or its deadline. */
export class Cancellation {
  readonly #controller = new AbortController()
  // Cheaper than an abort listener for each node visit, and free of Node's warning about many listeners.
  readonly #waiters = new Set<(error: AgentError) => void>()
  readonly #releases: (() => void)[] = []
  readonly #parent: Cancellation | undefined
  #deadline: { atMs: number; expire(): void } | undefined
  #error: AgentError | undefined
  #released = false

  constructor(subject: string, signals: (AbortSignal | undefined)[], parent?: Cancellation) {
    this.#parent = parent
    if (parent) {
      const follow = (error: AgentError) => this.cancel(error)
      parent.#waiters.add(follow)
      this.#releases.push(() => parent.#leave(follow))
    }
    for (const signal of signals) {
      if (!signal) continue
      const abort = () =>
        this.cancel(new AgentError('CANCELLED', `${subject} was cancelled.`, { cause: signal.reason }))
      if (signal.aborted) abort()
      signal.addEventListener('abort', abort)
      this.#releases.push(() => signal.removeEventListener('abort', abort))
    }
  }

  get signal(): AbortSignal {
    return this.#controller.signal
  }

  get cancelled(): boolean {
    return this.#error !== undefined
  }

  expireAfter(timeoutMs: number): void {
    checkCount('timeoutMs', timeoutMs, 1, MAX_TIMER_MS)
    const expire = () => this.cancel(new AgentError('TIMEOUT', `The run passed its timeoutMs of ${timeoutMs}.`))
    const timer = setTimeout(expire, timeoutMs)
    this.#deadline = { atMs: Date.now() + timeoutMs, expire }
    this.#releases.push(() => clearTimeout(timer))
  }

  cancel(error: AgentError): void {
    if (this.#error) return
    this.#error = error
    for (const waiter of this.#waiters) waiter(error)
    this.#controller.abort(error)
  }

  check(): void {
    this.#parent?.check()
    // Work that never yields to the event loop keeps the timer from firing.
    if (this.#deadline && Date.now() >= this.#deadline.atMs) this.#deadline.expire()
    if (this.#error) throw this.#error
  }

  /** Stops waiting at cancellation, whether or not `work` does. What it returns afterwards is dropped. */
  async race<Value>(work: () => Value | PromiseLike<Value>): Promise<Value> {
    this.check()
    let waiter: (error: AgentError) => void = () => {}
    try {
      const value = await new Promise<Value>((resolve, reject) => {
        waiter = reject
        this.#waiters.add(waiter)
        Promise.resolve(work()).then(resolve, reject)
      })
      this.check()
      return value
    } finally {
      this.#leave(waiter)
    }
  }

  /** Lets go of the signals and the timer, but not before calls that nobody awaited have ended under them. */
  release(): void {
    this.#released = true
    if (this.#waiters.size > 0) return
    for (const release of this.#releases.splice(0)) release()
    this.#deadline = undefined
  }

  #leave(waiter: (error: AgentError) => void): void {
    this.#waiters.delete(waiter)
    if (this.#released) this.release()
  }
}
