/** What a run owes other objects, and what they have been told. It is stored in the same rows as the run. */
import { Records } from '../../../common/records.ts'
import type { Command, Effect, RunState } from '../../../engine/index.ts'
import type { Period } from '../client.ts'

interface StoredOffer {
  seq: number
  at: number
  /** Left out for 0. */
  priority?: number
  /** The shard of its Queue. An older offer has none, and is on the run's own. */
  queue?: number
}

export type Message =
  | Exclude<Effect, { type: 'child' | 'slot' }>
  /** A `delayed` one repeats a request that the Gate has heard. */
  | { type: 'slot'; release: boolean; delayed?: boolean }
  | { type: 'child'; key: string; start: boolean }
  | ({ type: 'offer'; pool: string; withdraw?: boolean; gaveWay?: true } & StoredOffer)
  /** Until an `urgent` one arrives, the sweep would not find this run in time. A `delayed` one may soon be replaced. */
  | { type: 'summary'; urgent?: boolean; delayed?: boolean; erases?: boolean }
  /** A `delayed` one waits for more spans while the run lives. `mayOvertake`: spans may still be on their way. */
  | { type: 'spans'; delayed?: boolean; erases?: boolean; mayOvertake?: boolean }
  | { type: 'erase'; runId: string }
  /** `below` is how far the search for another run that may want the events has come. */
  | { type: 'erase_events'; event: string; key: string; below?: string }

export type Posted = Message & { revision: number; postedAt: number }
export type PostedOf<Type extends Message['type']> = Extract<Posted, { type: Type }>

/** What the Catalog was last told. */
export interface Listing {
  /** When the sweep should look in; `null` for never. */
  dueAt: number | null
  /** The Catalog's copy is up to date, so a list need not ask the run. */
  exact: boolean
  ended: boolean
  tags?: RunState['head']['tags']
}

/** Every commit stores it whole. */
export interface Notes {
  /** Numbers messages and offers. */
  revision: number
  listing?: Listing
  /** `begun` counts the children and mailboxes told so far. Events that were parked in `period` are erased too. */
  erasure?: { begun: number; period: Period }
  /** Set once the Catalog has told of an erasure of the run's user that missed the run: whether the run had begun by then. */
  userErased?: boolean
  /** The export: `owed` is the newest commit with spans, and `cursor` how far they have been handed over. */
  spans?: { owed: number; cursor?: string }
  /** How much of `run.undone` has been looked through, and how many of those summaries tell of as not undone. */
  undone?: { seen: number; failed: number }
  /** A transition threw. Nothing is tried again while the engine's code is that of `build`. */
  setAside?: { build: string; reason: string }
}

/** A message takes the place of an undelivered one with the same key. */
export function keyOf(message: Message): string {
  switch (message.type) {
    case 'wait':
      return `wait:${message.waitId}:${message.event}`
    case 'child':
      return `child:${message.key}`
    case 'signal':
      return `signal:${message.id}`
    case 'leave_rate':
    case 'step_slots':
      return `${message.type}:${message.key}`
    case 'offer':
      return `offer:${message.seq}`
    case 'erase':
      return `erase:${message.runId}`
    case 'erase_events':
      return `erase_events:${JSON.stringify([message.event, message.key])}`
    case 'slot':
    case 'check_workers':
    case 'copy':
    case 'totals':
    case 'budget':
    case 'stream':
    case 'ended':
    case 'spans':
    case 'summary':
      return message.type
  }
}

export class Outbox {
  readonly notes: Notes
  /** By `keyOf`. Forgetting one that was delivered can wait for the next commit, which saves a row. */
  readonly messages = new Records<Posted>()
  /** What the Queue holds for this run, by pool. */
  readonly offers = new Records<StoredOffer>()
  readonly tables = { outbox: this.messages, offers: this.offers }

  constructor(notes: Notes = { revision: 0 }) {
    this.notes = notes
  }

  get summary(): PostedOf<'summary'> | undefined {
    return this.messages.get('summary') as PostedOf<'summary'> | undefined
  }

  post(message: Message, now: number): void {
    this.messages.set(keyOf(message), { ...message, revision: ++this.notes.revision, postedAt: now })
  }

  /** Posts a transition's effects, and drops what its command has made pointless. */
  postEffects(command: Command, effects: Effect[], now: number): void {
    const slot = this.messages.get('slot')
    if (command.type === 'child_ended') this.messages.delete(`child:${command.key}`)
    if (command.type === 'slot_granted' && slot?.type === 'slot' && !slot.release) this.messages.delete('slot')
    for (const effect of effects) {
      if (effect.type === 'ended') this.messages.delete('totals')
      this.post(effect.type === 'child' ? this.#childMessage(effect) : effect, now)
    }
  }

  /** A start says whether the child is paused, so a pause leaves it in place. A stop replaces it. */
  #childMessage({ key, action }: Extract<Effect, { type: 'child' }>): Message {
    const unsent = this.messages.get(`child:${key}`)
    return {
      type: 'child',
      key,
      start: action === 'start' || (action === 'pause' && unsent?.type === 'child' && unsent.start),
    }
  }
}
