import TinyQueue from 'tinyqueue'

export interface Timer {
  at: number
  of: 'attempt' | 'frame' | 'hold'
  key: string
}

const sooner = (a: Timer, b: Timer): number => a.at - b.at

/** The deadlines of a run's records, soonest first. One that has moved is left in place, and skipped when it comes up. */
export class Timers {
  readonly #deadlineOf: (timer: Timer) => number
  #heap = new TinyQueue<Timer>([], sooner)
  #compactAt = 64

  /** `deadlineOf` says when the timer's record is due now. */
  constructor(deadlineOf: (timer: Timer) => number) {
    this.#deadlineOf = deadlineOf
  }

  move(of: Timer['of'], key: string, from: number, at: number): void {
    if (at === from || at === Infinity) return
    this.#heap.push({ at, of, key })
    if (this.#heap.length < this.#compactAt) return
    this.#heap = new TinyQueue(
      this.#heap.data.filter((timer) => this.#deadlineOf(timer) === timer.at),
      sooner,
    )
    this.#compactAt = 2 * this.#heap.length + 64
  }

  get next(): Timer | undefined {
    let timer = this.#heap.peek()
    for (; timer && this.#deadlineOf(timer) !== timer.at; timer = this.#heap.peek()) this.#heap.pop()
    return timer
  }

  takeDue(now: number): Timer | undefined {
    return (this.next?.at ?? Infinity) <= now ? this.#heap.pop() : undefined
  }
}
