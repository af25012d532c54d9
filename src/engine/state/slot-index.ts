import { levelOf } from './attempt-index.ts'
import { poolOf, waitsOnlyForLimits } from './attempt-rules.ts'
import { Groups } from './groups.ts'
import type { LiveAttempt } from './types.ts'

/** A slot that is held for a step which no worker has yet taken is lost to other runs. */
const MOST_UNCLAIMED = 256

/** Attempts that want the same slots on the same terms. */
interface Wanting {
  /** Those that have not asked, oldest first. */
  unasked: Set<string>
  /** How many have. The run could not use more than `max` slots, so the rest need not be in the Gate's line. */
  asked: number
}

/** Lookups over the attempts that have a `concurrency` limit. */
export class SlotIndex {
  /** The key of the attempt that made each request. */
  readonly byRequest = new Map<number, string>()
  /** By concurrency key, the requests that the Gate has not answered. */
  readonly unanswered = new Groups<number>()
  /** The keys of the attempts that have asked and hold no slot. */
  readonly waiting = new Set<string>()
  readonly #wanting = new Map<string, Wanting>()
  /** By `levelOf`, those in which another attempt may ask. */
  readonly #withRoom = new Groups<Wanting>()
  /** By `levelOf`, how many attempts may have a slot and wait for nothing but a worker. */
  readonly #unclaimed = new Map<string, number>()

  get hasUnanswered(): boolean {
    return !this.unanswered.values().next().done
  }

  update(before: LiveAttempt | undefined, after: LiveAttempt | undefined): void {
    if (before) this.#count(before, -1)
    if (after) this.#count(after, 1)
  }

  /** The key of an attempt that should ask for its slot now. */
  nextToAsk(): string | undefined {
    for (const [level, [wanting]] of this.#withRoom.entries())
      if ((this.#unclaimed.get(level) ?? 0) < MOST_UNCLAIMED) return wanting?.unasked.values().next().value
    return undefined
  }

  #count(attempt: LiveAttempt, change: 1 | -1): void {
    const { key, concurrency, slot } = attempt
    if (!concurrency || !(slot || waitsOnlyForLimits(attempt))) return
    const toggle = change > 0 ? 'add' : 'delete'
    const level = levelOf(poolOf(attempt), attempt.priority ?? 0)
    const name = `${level}\n${concurrency.max}\n${concurrency.key}`
    const wanting = this.#wanting.get(name) ?? { unasked: new Set<string>(), asked: 0 }
    if (slot) wanting.asked += change
    else wanting.unasked[toggle](key)
    if (wanting.asked + wanting.unasked.size > 0) this.#wanting.set(name, wanting)
    else this.#wanting.delete(name)
    this.#withRoom.toggle(level, wanting, wanting.unasked.size > 0 && wanting.asked < concurrency.max)
    if (!slot) return
    if (change > 0) this.byRequest.set(slot.request, key)
    else this.byRequest.delete(slot.request)
    if (slot.state === 'asked') this.unanswered.toggle(concurrency.key, slot.request, change > 0)
    if (slot.state !== 'held') this.waiting[toggle](key)
    if (slot.state !== 'waiting' && attempt.status === 'pending' && !attempt.rate)
      this.#unclaimed.set(level, (this.#unclaimed.get(level) ?? 0) + change)
  }
}
