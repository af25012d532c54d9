/**
 * The incidents that arise in one object, on their way to the project's Alerts object. They are stored with the change
 * that caused them and sent from the alarm, so no caller waits for them. Without a subscription it does nothing.
 */
import type { AlertType } from '../../wire/alerts.ts'
import { logUnlessRefusal, retryAt, wakeBy } from '../platform/alarms.ts'
import type { Host, Platform } from '../platform/ports.ts'
import { recordFormat } from '../platform/record.ts'
import { sortable, under, walk } from '../platform/rows.ts'
import { alertsOf, type FeedState, type Subscription, type TypedIncident } from './client.ts'
import { afterErasure } from './incidents.ts'

const records = recordFormat(1)

const STATE = 'alerts'
const ENTRIES = 'alerts/'
const SENT_AT_ONCE = 200
/** In a flood, this many milliseconds' worth share an alarm and a call. */
const GATHER_MS = 100

interface State extends FeedState {
  subscription: Subscription
  /** The last serial that has been reported. */
  sent: number
}

interface Entry {
  serial: number
  addedAt: number
  incidents: TypedIncident[]
}

const keyOf = (serial: number): string => ENTRIES + sortable(serial)

export class AlertFeed {
  readonly #host: Host
  readonly #platform: Platform
  readonly #project: string

  constructor(host: Host, platform: Platform, project: string) {
    this.#host = host
    this.#platform = platform
    this.#project = project
  }

  /** Unset while the project has no alerts. */
  get subscription(): Subscription | undefined {
    const { subscription } = this.#state ?? {}
    return subscription?.on.length ? subscription : undefined
  }

  /** When the alarm must `send`. */
  get dueAt(): number {
    const [oldest] = this.#entries(1)
    return oldest ? oldest.addedAt + GATHER_MS : Infinity
  }

  /** Also sets the alarm again if that was lost. */
  subscribe(subscription: Subscription): void {
    const state = this.#state
    if (subscription.version > (state?.subscription.version ?? 0))
      this.#save({ ...(state ?? { id: this.#platform.randomHex(8), erasures: 0, sent: 0 }), subscription })
    wakeBy(this.#host, this.dueAt, this.#platform.now())
  }

  /** Keeps those that some alert is on. */
  add(given: TypedIncident[]): void {
    const state = this.#state
    const on: AlertType[] = state?.subscription.on ?? []
    const incidents = given.filter(({ type }) => on.includes(type))
    if (!state || incidents.length === 0) return
    const now = this.#platform.now()
    const [newest] = this.#entries(1, true)
    const entry: Entry = { serial: (newest?.serial ?? state.sent) + 1, addedAt: now, incidents }
    this.#host.keyed.put(keyOf(entry.serial), records.encode(entry))
    wakeBy(this.#host, now + GATHER_MS, now)
  }

  /** If it returns something, the erasure is not complete until `AlertsCalls.eraseRun` has been given that. */
  eraseRun(runId: string): FeedState | undefined {
    const state = this.#state
    if (!state) return undefined
    const { keyed } = this.#host
    const rows = [...walk(keyed, { ...under(ENTRIES), containing: [runId] })]
    for (const [key, text] of rows) {
      const entry = records.decode<Entry>(text)
      const incidents = entry.incidents.map((incident) => afterErasure(runId, incident))
      keyed.put(key, records.encode({ ...entry, incidents }))
    }
    const erasures = state.erasures + Math.sign(rows.length)
    if (rows.length > 0) this.#save({ ...state, erasures })
    return this.subscription && { id: state.id, erasures }
  }

  /** For the alarm. Never rejects, and returns when to send again. */
  async send(): Promise<number> {
    const state = this.#state
    const entries = state ? this.#entries(SENT_AT_ONCE) : []
    const [oldest] = entries
    if (!state || !oldest) return Infinity
    const isTaken = await alertsOf(this.#platform, this.#project)
      .report({
        feed: { id: state.id, erasures: state.erasures },
        entries: entries.map(({ serial, incidents }) => [serial, incidents]),
      })
      .catch((error: unknown) => logUnlessRefusal(this.#platform, error))
    if (!isTaken) return retryAt(oldest.addedAt, this.#platform.now())
    this.#host.transact(() => {
      const latest = this.#state
      // The object may have been deleted meanwhile.
      if (latest?.id !== state.id) return
      for (const { serial } of entries) this.#host.keyed.delete(keyOf(serial))
      this.#save({ ...latest, sent: Math.max(latest.sent, ...entries.map(({ serial }) => serial)) })
    })
    return this.dueAt
  }

  get #state(): State | undefined {
    return records.read(this.#host.keyed.get(STATE))
  }

  #save(state: State): void {
    this.#host.keyed.put(STATE, records.encode(state))
  }

  #entries(limit: number, reverse = false): Entry[] {
    return this.#host.keyed.scan({ ...under(ENTRIES), limit, reverse }).map(([, text]) => records.decode(text))
  }
}
