import { levelOf } from './attempt-index.ts'
import { poolOf, waitsOnlyForLimits } from './attempt-rules.ts'
import { Groups } from './groups.ts'
import type { LiveAttempt } from './types/attempts.ts'

/** A slot that is held for a step which no worker has yet taken is lost to other runs. */
const MOST_UNCLAIMED = 256

/** Attempts that want the same slots on the same terms. */
interface Wanting {
  /** Those that have not asked, oldest first. */
  unasked: Set<string>
  /** How many have. The run could not use more than `max` slots, so the rest need not be in the Gate's line. */
  asked: number
}

/** Attempts of one node that would wait for the same workers and the same rate, once they had their slots. */
interface Batch {
  rate: LiveAttempt['rate']
  wanting: Map<string, Wanting>
  /** Those in which another attempt may ask. */
  withRoom: Set<Wanting>
  /** How many are not leased, and hold a slot or may be about to. */
  unclaimed: number
  /** How many are `unserved`. Until a worker comes for those, the others would only waste their slots too. */
  unserved: number
}

/** Lookups over the attempts that have a `concurrency` limit. */
export class SlotIndex {
  /** The key of the attempt that made each request. */
  readonly byRequest = new Map<number, string>()
  /** By concurrency key, the requests that the Gate has not answered. */
  readonly unanswered = new Groups<number>()
  /** The keys of the attempts that have asked and hold no slot. */
  readonly waiting = new Set<string>()
  /** The keys of the attempts that have held a slot for some time, and that no worker has taken. */
  readonly overdue = new Set<string>()
  /** By rate key, the keys of the attempts that have asked. */
  readonly askedByRateKey = new Groups<string>()
  /** By rate key, the keys of the ready attempts that have not. */
  readonly unaskedByRateKey = new Groups<string>()
  readonly #batches = new Map<string, Batch>()
  readonly #batchesByRateKey = new Groups<Batch>()
  /** Those in which an attempt should ask now. */
  readonly #due = new Set<Batch>()
  readonly #isHeldBack: (rateKey: string) => boolean

  constructor(isHeldBack: (rateKey: string) => boolean) {
    this.#isHeldBack = isHeldBack
  }

  get hasUnanswered(): boolean {
    return !this.unanswered.values().next().done
  }

  update(before: LiveAttempt | undefined, after: LiveAttempt | undefined): void {
    if (before) this.#count(before, -1)
    if (after) this.#count(after, 1)
  }

  holdChanged(rateKey: string): void {
    for (const batch of this.#batchesByRateKey.get(rateKey)) this.#review(batch)
  }

  /** The key of an attempt that should ask for its slot now. */
  nextToAsk(): string | undefined {
    const [batch] = this.#due
    const [wanting] = batch?.withRoom ?? []
    return wanting?.unasked.values().next().value
  }

  #count(attempt: LiveAttempt, change: 1 | -1): void {
    const { key, concurrency, slot, rate } = attempt
    if (!concurrency || !(slot || waitsOnlyForLimits(attempt))) return
    this.#countInBatch(attempt, concurrency, change)
    if (rate) (slot ? this.askedByRateKey : this.unaskedByRateKey).toggle(rate.key, key, change > 0)
    if (!slot) return
    keepIf(change > 0, this.byRequest, slot.request, key)
    if (slot.state === 'asked') this.unanswered.toggle(concurrency.key, slot.request, change > 0)
    if (slot.state !== 'held') toggle(this.waiting, key, change > 0)
    else if (slot.checks && attempt.status === 'pending') toggle(this.overdue, key, change > 0)
  }

  #countInBatch(attempt: LiveAttempt, limit: { key: string; max: number }, change: 1 | -1): void {
    const { key, node, slot, rate, unserved, priority = 0 } = attempt
    const batchName = `${node}\n${levelOf(poolOf(attempt), priority)}\n${rate?.max}\n${rate?.key}`
    const batch: Batch = this.#batches.get(batchName) ?? {
      rate,
      wanting: new Map(),
      withRoom: new Set(),
      unclaimed: 0,
      unserved: 0,
    }
    const name = `${limit.max}\n${limit.key}`
    const wanting: Wanting = batch.wanting.get(name) ?? { unasked: new Set(), asked: 0 }
    if (unserved) batch.unserved += change
    if (slot || unserved) wanting.asked += change
    else toggle(wanting.unasked, key, change > 0)
    if (slot && slot.state !== 'waiting' && attempt.status === 'pending') batch.unclaimed += change
    keepIf(wanting.asked + wanting.unasked.size > 0, batch.wanting, name, wanting)
    keepIf(batch.wanting.size > 0, this.#batches, batchName, batch)
    toggle(batch.withRoom, wanting, wanting.unasked.size > 0 && wanting.asked < limit.max)
    if (rate) this.#batchesByRateKey.toggle(rate.key, batch, batch.wanting.size > 0)
    this.#review(batch)
  }

  #review(batch: Batch): void {
    const { rate, withRoom, unclaimed, unserved } = batch
    const most = rate && this.#isHeldBack(rate.key) ? 0 : Math.min(MOST_UNCLAIMED, rate?.max ?? Infinity)
    toggle(this.#due, batch, withRoom.size > 0 && unserved === 0 && unclaimed < most)
  }
}

function toggle<Item>(set: Set<Item>, item: Item, present: boolean): void {
  if (present) set.add(item)
  else set.delete(item)
}

function keepIf<Name, Item>(present: boolean, map: Map<Name, Item>, name: Name, item: Item): void {
  if (present) map.set(name, item)
  else map.delete(name)
}
