import type { Lease } from '../../wire/steps.ts'
import { type CountedBody, OUT_OF_CALLS } from '../execute/host.ts'
import type { Runtime } from '../runtime.ts'

/** For this share of a call, a body has about as long as any call could give it. */
const EARLY_SHARE = 0.1
/** With less than this share left, no more steps are taken. */
const RESERVE_SHARE = 0.2
/** On the free plan a Worker's request may make 50 outside calls, which leaves each step two. */
const MAX_STEPS = 24

/** Decides which steps still fit in one call. Those that do not go to the next, which costs them no attempt. */
export class CallBudget {
  readonly #runtime: Runtime
  readonly #durationMs: number
  readonly #endsAt: number
  #earlyUntil: number | undefined
  #stepsLeft = MAX_STEPS
  #begun = 0
  #longestBodyMs = 0

  constructor(runtime: Runtime, startedAt: number, durationMs: number) {
    this.#runtime = runtime
    this.#durationMs = durationMs
    this.#endsAt = startedAt + durationMs
  }

  /** How many more steps to ask for. The next body may well take as long as the longest so far. */
  mayTake(): number {
    const reserveMs = Math.max(this.#durationMs * RESERVE_SHARE, this.#longestBodyMs)
    return this.#endsAt - this.#runtime.now() > reserveMs ? Math.max(this.#stepsLeft, 0) : 0
  }

  /** The host may end the call in the middle of a body. An `at_most_once` one could then never be run again. */
  mayBegin({ effect, deadline_ms }: Lease): boolean {
    const now = this.#runtime.now()
    // Counted from the first lease, or a distant engine's steps would always be late.
    this.#earlyUntil ??= Math.min(now + this.#durationMs * EARLY_SHARE, this.#endsAt - this.#durationMs / 2)
    const fits = deadline_ms === undefined ? effect !== 'at_most_once' : now + deadline_ms <= this.#endsAt
    const begins = now <= this.#earlyUntil || (fits && now < this.#endsAt)
    // A step that is handed back would be the next one offered.
    this.#stepsLeft = begins ? this.#stepsLeft - 1 : 0
    return begins
  }

  countBody(): CountedBody {
    const beganAt = this.#runtime.now()
    const isFirst = this.#begun++ === 0
    return {
      excuses: (message) => {
        if (!OUT_OF_CALLS.test(message)) return false
        this.#stepsLeft = 0
        // The bodies before it have used them up, unless there were none.
        return !isFirst
      },
      end: () => {
        this.#longestBodyMs = Math.max(this.#longestBodyMs, this.#runtime.now() - beganAt)
      },
    }
  }
}
