/**
 * The calls that hold an endpoint's slots. A call is stored only when it claims: one that a restart has forgotten is
 * refused, and so runs nothing.
 */
import { Refusal } from '../../../common/errors.ts'
import type { OfferName } from '../../dispatch/client.ts'
import type { Host } from '../../platform/ports.ts'
import { recordFormat } from '../../platform/record.ts'
import { under, walk } from '../../platform/rows.ts'
import { PERMIT_MS } from '../client.ts'

const records = recordFormat(1)

const CALLS = 'call/'
/** Long enough for a cold start. */
export const CLAIM_WITHIN_MS = 30_000
/** A handler with a step under way sends heartbeats, and so has its permit renewed, well within this. */
const SILENT_MS = 3 * PERMIT_MS

export interface Ticket {
  shard: number
  name: OfferName
}

export interface Call extends Ticket {
  id: string
  slot: number
  startedAt: number
  /** Of its claim, once it has made that. */
  requestId?: string
  /** The Queue has counted its claim. */
  counted?: boolean
  /** Set once its connection is lost. The handler may still be at work, so it keeps its slot until it falls silent. */
  heardAt?: number
}

export class Calls {
  readonly #host: Host
  readonly #byId = new Map<string, Call>()

  constructor(host: Host, now: number) {
    this.#host = host
    for (const [, text] of walk(host.keyed, under(CALLS))) {
      const call: Call = { ...records.decode<Call>(text), counted: true }
      this.#byId.set(call.id, call)
      if (call.heardAt === undefined) this.disconnect(call, now)
    }
  }

  get size(): number {
    return this.#byId.size
  }

  get hasUnclaimed(): boolean {
    return this.#all().some(({ requestId }) => requestId === undefined)
  }

  /** When `expire` next has something to do. */
  get nextDeadline(): number {
    return Math.min(...this.#all().map(deadlineOf))
  }

  find(id: string): Call | undefined {
    return this.#byId.get(id)
  }

  /** The offers of the calls whose claims the shard's Queue has not counted yet. */
  underWay(shard: number): OfferName[] {
    return this.#all().flatMap((call) => (call.shard === shard && !call.counted ? [call.name] : []))
  }

  /** Takes the lowest free slot, whose Relay is the likeliest to be awake. */
  open(id: string, ticket: Ticket, now: number): Call {
    const taken = new Set(this.#all().map(({ slot }) => slot))
    let slot = 0
    while (taken.has(slot)) slot++
    const call = { ...ticket, id, slot, startedAt: now }
    this.#byId.set(id, call)
    return call
  }

  admit(id: string, requestId: string): Call {
    const call = this.#byId.get(id)
    if (!call || (call.requestId ?? requestId) !== requestId) {
      throw new Refusal('conflict', 'This call has claimed before, or is over. A call can be used only once.')
    }
    if (call.requestId === undefined) this.#store(Object.assign(call, { requestId }))
    return call
  }

  disconnect(call: Call, now: number): void {
    this.#store(Object.assign(call, { heardAt: now, counted: true }))
  }

  hear(call: Call, now: number): void {
    if (call.heardAt !== undefined) this.disconnect(call, now)
  }

  close({ id, requestId }: Call): void {
    this.#byId.delete(id)
    if (requestId !== undefined) this.#host.transact(() => this.#host.keyed.delete(CALLS + id))
  }

  /** Closes and returns the calls that never claimed, or have fallen silent. */
  expire(now: number): Call[] {
    const expired = this.#all().filter((call) => deadlineOf(call) <= now)
    for (const call of expired) this.close(call)
    return expired
  }

  #all(): Call[] {
    return [...this.#byId.values()]
  }

  #store(call: Call): void {
    this.#host.transact(() => this.#host.keyed.put(CALLS + call.id, records.encode(call)))
  }
}

function deadlineOf({ requestId, startedAt, heardAt = Infinity }: Call): number {
  return requestId === undefined ? startedAt + CLAIM_WITHIN_MS : heardAt + SILENT_MS
}
