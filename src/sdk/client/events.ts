import type { EventBatchReply } from '../../wire/operations.ts'
import type { EventReceipt, ParkedEvent, ParkedEventList, ParkedEventsQuery } from '../../wire/runs.ts'
import type { CallOptions, Connection } from './connection.ts'
import { snakeCased } from './request.ts'

export interface Signal {
  /** The name that a `waitFor` gives. */
  event: string
  /** Becomes the wait's output. */
  payload?: unknown
  /** A repeat of the same id changes nothing. Default: a new one, which makes the client's own retries safe. */
  eventId?: string
  /** The key of the open wait that is to take it, for when several wait for this event. It is then never parked. */
  stepKey?: string
}

export interface KeyedEvent extends Omit<Signal, 'stepKey'> {
  /** Compared as text with each wait's rendered key. */
  key: string | number | boolean
  /** Give it to every open wait, not only to the one that expires soonest. */
  broadcast?: boolean
  /** Erasing this subject erases the event too. */
  userId?: string
}

function withEventId<Event extends Signal>({ runtime }: Connection, event: Event): Event {
  return { ...event, eventId: event.eventId ?? runtime.uniqueId() }
}

export function signalRun(
  connection: Connection,
  runId: string,
  signal: Signal,
  options?: CallOptions,
): Promise<EventReceipt> {
  const body = snakeCased(withEventId(connection, signal))
  return connection.call('signalRun', { ...options, params: { run_id: runId }, body })
}

export class Events {
  readonly #connection: Connection

  constructor(connection: Connection) {
    this.#connection = connection
  }

  /** Ends the wait with this event and key. If none is open, the event is parked for the next. */
  publish(event: KeyedEvent, options?: CallOptions): Promise<EventReceipt> {
    const body = this.#connection.inProject(withEventId(this.#connection, event))
    return this.#connection.call('publishEvent', { ...options, body })
  }

  /** Up to 500 events. Each is answered by itself, in order: with its receipt or with an error. */
  publishBatch(events: readonly KeyedEvent[], options?: CallOptions): Promise<EventBatchReply> {
    const all = events.map((event) => snakeCased(withEventId(this.#connection, event)))
    return this.#connection.call('publishEvents', { ...options, body: this.#connection.inProject({ events: all }) })
  }

  /** One page of the events that no run has taken yet. Only small payloads are included. */
  list({ signal, ...query }: ParkedEventsQuery & CallOptions = {}): Promise<ParkedEventList> {
    return this.#connection.call('listParkedEvents', { signal, query: this.#connection.inProject(query) })
  }

  /** A parked event with its payload, by the `id` that `list` gives. */
  get(id: string, options?: CallOptions): Promise<ParkedEvent> {
    return this.#connection.call('getParkedEvent', { ...options, ...this.#address(id) })
  }

  /** No run will take it. Its `eventId` is still remembered, so a redelivery is a duplicate. */
  async delete(id: string, options?: CallOptions): Promise<void> {
    await this.#connection.call('deleteParkedEvent', { ...options, ...this.#address(id) })
  }

  #address(id: string) {
    return { params: { parked_id: id }, query: { project: this.#connection.project } }
  }
}
