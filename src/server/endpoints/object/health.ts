/** Whether an endpoint is failing, and when to try it again. */
import { retryDelayMs } from '../../platform/alarms.ts'
import type { Host } from '../../platform/ports.ts'
import { storedValue } from './stored-value.ts'

const SHORTEST_PAUSE_MS = 1_000
const LONGEST_PAUSE_MS = 60_000
/** A failure this long after the last try was due begins a new outage: there was no work to try it with. */
const STALE_MS = 5 * LONGEST_PAUSE_MS

/** How far an exchange with the handler came: saying what code it has, claiming, or answering after its steps. */
const STAGES = ['describe', 'claim', 'answer'] as const

export type Stage = (typeof STAGES)[number]

export interface Failure {
  stage: Stage
  /** Whole sentences. */
  message: string
  since: number
  retryAt: number
}

export class Health {
  readonly #stored: { value: Failure | undefined }

  constructor(host: Host) {
    this.#stored = storedValue(host, 'failure')
  }

  get failure(): Failure | undefined {
    return this.#stored.value
  }

  /** Before this time, the endpoint is left alone. */
  get retryAt(): number {
    return this.failure?.retryAt ?? 0
  }

  fail(stage: Stage, message: string, now: number): void {
    const since = this.failure && now < this.failure.retryAt + STALE_MS ? this.failure.since : now
    const pauseMs = Math.min(Math.max(retryDelayMs(now - since), SHORTEST_PAUSE_MS), LONGEST_PAUSE_MS)
    this.#stored.value = { stage, message, since, retryAt: now + pauseMs }
  }

  /** A call is made to a failing endpoint. It may take long to show anything, so the next is put off now. */
  probe(now: number): void {
    if (this.failure) this.fail(this.failure.stage, this.failure.message, now)
  }

  /** A handler that claims and then dies has not recovered by claiming again. */
  pass(stage: Stage): void {
    if (this.failure && STAGES.indexOf(stage) >= STAGES.indexOf(this.failure.stage)) this.#stored.value = undefined
  }
}
