/** When each message of a run's outbox goes out. What it says, and what its answer means, is in `errands.ts`. */
import { Refusal } from '../../../common/errors.ts'
import type { RunState } from '../../../engine/state/run-state.ts'
import type { Posted } from '../../../engine/state/types.ts'
import type { Platform } from '../../platform/ports.ts'
import { retryDelayMs } from '../../platform/waiting.ts'

/** A message with no answer by then is sent again from the alarm. */
const BACKSTOP_MS = 3_000
const MAX_IN_FLIGHT = 32
/** Children's inputs, which are held in memory more than once while they travel. */
const MAX_BYTES_IN_FLIGHT = 6_000_000

/** `handed`: a claim took the offer, which stays in the outbox until the lease follows. `later`: ask again soon. */
export type Receipt = 'done' | 'handed' | 'later'

interface Tracking {
  revision: number
  notBefore: number
}

export interface Depot {
  send(message: Posted): Promise<Receipt>
  /** Called after each answer. `delivered` is the message if it is to be forgotten. */
  afterAnswer(delivered: Posted | undefined, mayPump: boolean): void
}

/** A slot has one message in flight, but a newer summary need not wait for one that the Catalog is holding. */
function laneOf(slot: string, message: Posted): string {
  return message.type === 'summary' ? `summary:${message.revision}` : slot
}

export class Courier {
  readonly #run: RunState
  readonly #platform: Platform
  readonly #depot: Depot
  readonly #tracking = new Map<string, Tracking>()
  readonly #flights = new Map<string, { message: Posted; answered: Promise<void> }>()
  /** Calls from other objects that are still open. */
  #guests = 0
  /** The newest summary that the Catalog has taken. */
  #listed = 0
  #bytesInFlight = 0

  constructor(run: RunState, platform: Platform, depot: Depot) {
    this.#run = run
    this.#platform = platform
    this.#depot = depot
  }

  /** Something that a caller may rely on next is on its way. Offers, summaries and the closing of waits are not. */
  get isBusy(): boolean {
    return this.#anyFlight(
      (message) => !['offer', 'summary'].includes(message.type) && !('action' in message && message.action === 'close'),
    )
  }

  /** An offer may wait a long time for a claim, so it does not count. */
  get isSending(): boolean {
    return this.#anyFlight(({ type }) => type !== 'offer')
  }

  get hasUnsent(): boolean {
    return this.#guests === 0 && this.nextAt(false) <= this.#platform.now()
  }

  /** Sends what is due. */
  pump(): void {
    // Cloudflare charges a call to the newest open request, so calling out now would deepen the guest's chain.
    if (this.#guests > 0) return
    const now = this.#platform.now()
    for (const [slot, message] of this.#run.outbox.entries()) {
      if (this.#isFull) return
      if (!this.#flights.has(laneOf(slot, message)) && this.#dueAt(slot, message) <= now)
        this.#platform.background(this.#fly(slot, message, true))
    }
  }

  /** When the alarm must look at the outbox. `willPump`: the caller is about to send what is due. */
  nextAt(willPump: boolean): number {
    const now = this.#platform.now()
    if (this.#isFull) return now + BACKSTOP_MS
    let next = Infinity
    for (const [slot, message] of this.#run.outbox.entries()) {
      const dueAt = this.#dueAt(slot, message)
      const goesOut = this.#flights.has(laneOf(slot, message)) || (dueAt <= now && willPump && this.#guests === 0)
      next = Math.min(next, goesOut ? now + BACKSTOP_MS : Math.max(dueAt, now))
      if (next <= now || (goesOut && this.#run.outbox.size > 4 * MAX_IN_FLIGHT)) break
    }
    return next
  }

  /** Resolves once the Catalog has the summary that is pending now. The Catalog calls nobody, so a guest may wait. */
  async deliverSummary(asGuest: boolean): Promise<void> {
    const wanted = this.#run.outbox.get('summary')?.revision
    if (wanted === undefined) return
    if (asGuest) this.#guests++
    for (let tries = 0; tries < 4 && this.#listed < wanted; tries++) {
      const message = this.#run.outbox.get('summary')
      if (message)
        await (this.#flights.get(laneOf('summary', message))?.answered ?? this.#fly('summary', message, !asGuest))
    }
    if (asGuest) this.#guests--
    if (this.#listed < wanted) throw new Refusal('unavailable', 'The run catalog did not answer; try again shortly.')
  }

  /** Forgets a message that reached its reader some other way. */
  acknowledge(slot: string, message: Posted): boolean {
    if (message.type === 'summary') this.#listed = Math.max(this.#listed, message.revision)
    const current = this.#run.outbox.get(slot)
    if (current && current.revision !== message.revision) return false
    this.#run.outbox.delete(slot)
    this.#tracking.delete(slot)
    return true
  }

  #anyFlight(matches: (message: Posted) => boolean): boolean {
    return [...this.#flights.values()].some(({ message }) => matches(message))
  }

  get #isFull(): boolean {
    return this.#flights.size >= MAX_IN_FLIGHT || this.#bytesInFlight >= MAX_BYTES_IN_FLIGHT
  }

  #dueAt(slot: string, message: Posted): number {
    // A parent hears of a child's end only when everything under that child has ended too.
    if (message.type === 'ended' && this.#run.children.size > 0) return Infinity
    const tracking = this.#tracking.get(slot)
    if (tracking?.revision === message.revision) return tracking.notBefore
    if (message.type !== 'summary' || !message.lingers) return 0
    return this.#postpone(slot, message, BACKSTOP_MS)
  }

  #postpone(slot: string, { revision }: Posted, delayMs: number): number {
    const notBefore = this.#platform.now() + delayMs
    if (this.#tracking.size > 2 * this.#run.outbox.size + 16) {
      for (const known of this.#tracking.keys()) if (!this.#run.outbox.get(known)) this.#tracking.delete(known)
    }
    this.#tracking.set(slot, { revision, notBefore })
    return notBefore
  }

  #fly(slot: string, message: Posted, mayPump: boolean): Promise<void> {
    const failed = (error: unknown): Receipt => {
      if (!(error instanceof Refusal)) this.#platform.logFault(error)
      return 'later'
    }
    const bytes = (message.type === 'child' && message.start && this.#run.children.get(message.key)?.inputBytes) || 0
    this.#bytesInFlight += bytes
    const flight = this.#depot
      .send(message)
      .catch(failed)
      .then((receipt) => {
        this.#flights.delete(laneOf(slot, message))
        this.#bytesInFlight -= bytes
        const delivered = receipt === 'done' && this.acknowledge(slot, message)
        if (receipt === 'handed') this.#postpone(slot, message, BACKSTOP_MS)
        if (receipt === 'later') this.#postpone(slot, message, retryDelayMs(this.#platform.now() - message.postedAt))
        this.#depot.afterAnswer(delivered ? message : undefined, mayPump)
      })
    this.#flights.set(laneOf(slot, message), { message, answered: flight })
    return flight
  }
}
