import { CHUNK_GAP_MS } from '../../wire/streams.ts'
import { type Runtime, steadyNow } from '../runtime.ts'

/** Long enough for a body that writes and returns to need no heartbeat. */
export const LEAST_DELAY_MS = 2

const pacesOfHost = new WeakMap<object, Map<string, Pace>>()

/** When chunks are sent. The bodies of one run on one host share it, so that theirs travel in one report. */
export class Pace {
  readonly #runtime: Runtime
  readonly #forget: () => void
  readonly #due = new Set<() => void>()
  #members = 0
  #nextAt = 0
  #cancelTick: (() => void) | undefined

  static join(host: { runtime: Runtime }, runId: string): Pace {
    const paces = pacesOfHost.get(host) ?? new Map<string, Pace>()
    const pace = paces.get(runId) ?? new Pace(host.runtime, () => paces.delete(runId))
    pacesOfHost.set(host, paces.set(runId, pace))
    pace.#members++
    return pace
  }

  private constructor(runtime: Runtime, forget: () => void) {
    this.#runtime = runtime
    this.#forget = forget
  }

  leave(): void {
    if (--this.#members === 0) this.#forget()
  }

  /** Leaves a tick that is already set, so that no chunk waits longer for it. */
  notBefore(atMs: number): void {
    if (!this.#cancelTick) this.#nextAt = Math.max(this.#nextAt, atMs)
  }

  /** Calls `send` at the next tick. Returns the function that cancels that. */
  atTick(send: () => void): () => void {
    const delayMs = Math.min(Math.max(this.#nextAt - steadyNow(this.#runtime), LEAST_DELAY_MS), CHUNK_GAP_MS)
    this.#due.add(send)
    this.#cancelTick ??= this.#runtime.setTimer(() => this.#tick(), delayMs)
    return () => {
      if (!this.#due.delete(send) || this.#due.size > 0) return
      this.#cancelTick?.()
      this.#cancelTick = undefined
    }
  }

  #tick(): void {
    const due = [...this.#due]
    this.#due.clear()
    this.#cancelTick = undefined
    this.#nextAt = steadyNow(this.#runtime) + CHUNK_GAP_MS
    for (const send of due) send()
  }
}
