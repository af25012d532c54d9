import { nextTick } from 'node:process'

interface Appointment {
  atMs: number
  order: number
  /** Unset once cancelled. */
  fire: (() => void) | undefined
}

const precedes = (a: Appointment, b: Appointment): boolean => (a.atMs - b.atMs || a.order - b.order) < 0

/** Resolves once every promise that needs neither a timer nor real I/O has run its course. */
export async function drainPromises(): Promise<void> {
  // Node runs a tick that was queued from a promise job only after the last promise job.
  await undefined
  await new Promise((resolve) => nextTick(resolve))
}

/** Time that moves only when told to. Timers due at the same instant fire in the order they were set. */
export class VirtualClock {
  #nowMs: number
  #issued = 0
  readonly #heap: Appointment[] = []

  constructor(startMs: number) {
    this.#nowMs = startMs
  }

  now(): number {
    return this.#nowMs
  }

  /** Returns the function that cancels it. */
  after(delayMs: number, fire: () => void): () => void {
    const appointment: Appointment = {
      atMs: this.#nowMs + Math.max(0, Math.ceil(delayMs)),
      order: this.#issued++,
      fire,
    }
    this.#push(appointment)
    return () => {
      appointment.fire = undefined
    }
  }

  sleep(delayMs: number): Promise<void> {
    return new Promise((resolve) => this.after(delayMs, resolve))
  }

  /** `Infinity` when no timer is set. */
  nextDueMs(): number {
    while (this.#heap[0] && !this.#heap[0].fire) this.#pop()
    return this.#heap[0]?.atMs ?? Number.POSITIVE_INFINITY
  }

  /** Moves to the next timer and fires it, unless it lies past `limitMs`. Says whether one fired. */
  fireNext(limitMs = Number.MAX_SAFE_INTEGER): boolean {
    const dueMs = this.nextDueMs()
    if (dueMs > limitMs) return false
    this.skipTo(dueMs)
    this.#pop()?.fire?.()
    return true
  }

  /** Moves without firing anything, so the timers on the way will fire late. */
  skipTo(atMs: number): void {
    this.#nowMs = Math.max(this.#nowMs, atMs)
  }

  /** Fires each timer on the way, letting what it set off settle first. `advance(0)` fires those that are due. */
  async advance(durationMs: number): Promise<void> {
    const targetMs = this.#nowMs + durationMs
    do await drainPromises()
    while (this.fireNext(targetMs))
    this.skipTo(targetMs)
  }

  #push(appointment: Appointment): void {
    let at = this.#heap.length
    while (at > 0) {
      const above = (at - 1) >> 1
      const parent = this.#heap[above]
      if (!parent || !precedes(appointment, parent)) break
      this.#heap[at] = parent
      at = above
    }
    this.#heap[at] = appointment
  }

  #pop(): Appointment | undefined {
    const heap = this.#heap
    const first = heap[0]
    const last = heap.pop()
    if (!last || last === first) return first
    let at = 0
    for (;;) {
      const left = heap[2 * at + 1]
      const right = heap[2 * at + 2]
      const child = left && right && precedes(right, left) ? right : left
      if (!child || !precedes(child, last)) break
      heap[at] = child
      at = 2 * at + (child === left ? 1 : 2)
    }
    heap[at] = last
    return first
  }
}
