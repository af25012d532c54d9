import { Refusal } from '../../../common/errors.ts'
import { expected } from '../../../common/invariant.ts'
import { timestamp } from '../../../common/time.ts'
import type { Alert, AlertDelivery, AlertMessage, AlertType, Incident } from '../../../wire/alerts.ts'
import { DASHBOARD_ROOT } from '../../../wire/routes.ts'
import { publicUrlOf } from '../../approvals/public-url.ts'
import { DeliveryQueue } from '../../outbound/delivery-queue.ts'
import type { QueuedMessage } from '../../outbound/delivery-rows.ts'
import { handleAlarm, logUnlessRefusal, wakeBy } from '../../platform/alarms.ts'
import type { Host, Platform, PlatformObject } from '../../platform/ports.ts'
import { under, walk } from '../../platform/rows.ts'
import type { AlertsCalls, FeedState, PutAlert, Report, Subscription } from '../client.ts'
import { afterErasure } from '../incidents.ts'
import { slackBody } from '../slack.ts'
import { Groups } from './groups.ts'
import { records } from './records.ts'
import { isFor, type Settings, settingsOf, shownSettings } from './settings.ts'
import { Subscriber } from './subscriber.ts'
import { Watch } from './watch.ts'

const SETTINGS = 'alert/'
const FEEDS = 'feed/'
const MAX_ALERTS = 20
const KEPT = { delivered: 20, given_up: 100 }

/** How far a feed has reported. */
interface Cursor extends Pick<FeedState, 'erasures'> {
  serial: number
}

export class Alerts implements AlertsCalls, PlatformObject {
  readonly #host: Host
  readonly #platform: Platform
  readonly #groups: Groups
  readonly #queue: DeliveryQueue<AlertMessage>
  readonly #subscriber: Subscriber
  readonly #watch: Watch

  constructor(host: Host, platform: Platform) {
    this.#host = host
    this.#platform = platform
    this.#groups = new Groups(host.keyed)
    this.#subscriber = new Subscriber(host, platform)
    this.#queue = new DeliveryQueue(host, platform, {
      owner: 'Alerts',
      keep: KEPT,
      request: (name, message) => {
        const { url, secret, format, origin } = this.#settings(name)
        const dashboard = `${publicUrlOf(platform) ?? origin}${DASHBOARD_ROOT}/`
        const body = format === 'slack' ? slackBody(message, dashboard) : message
        return { target: { url }, secret, body: JSON.stringify(body) }
      },
    })
    this.#watch = new Watch(host, platform, {
      alerts: () => this.#all(),
      found: ({ name }, type, { incidents, count }) => this.#gather(name, type, incidents, count),
    })
  }

  async put(request: PutAlert): Promise<Alert> {
    const { keyed } = this.#host
    const key = SETTINGS + request.name
    const before = keyed.get(key)
    const settings = settingsOf(request, records.read(before))
    if (!before && this.#all().length >= MAX_ALERTS)
      throw new Refusal('conflict', `A project may have ${MAX_ALERTS} alerts; delete one first.`)
    this.#host.transact(() => {
      if (records.encode(settings) === before) return
      keyed.put(key, records.encode(settings))
      this.#queue.retryNow(request.name)
      this.#subscribe(this.subscription())
      this.#wakeBy(this.#watch.dueAt)
    })
    await this.#subscriber.tell()
    return this.#view(settings)
  }

  list(): Alert[] {
    return this.#all().map((settings) => this.#view(settings))
  }

  get({ name }: { name: string }): Alert {
    return this.#view(this.#settings(name))
  }

  deliveries({ name, status }: Parameters<AlertsCalls['deliveries']>[0]): AlertDelivery[] {
    this.#settings(name)
    return this.#queue.list(name, status, status ? KEPT.given_up : KEPT.delivered).map(viewDelivery)
  }

  async test({ name }: { name: string }): Promise<AlertDelivery> {
    this.#settings(name)
    const incidents = [{ at: timestamp(this.#platform.now()) }]
    const tried = await this.#queue.tryOnce(
      name,
      this.#messageOf({ alert: name, type: 'alert.test', count: 1, incidents }),
    )
    this.#host.transact(() => {
      // The alert may have been deleted meanwhile.
      if (this.#host.keyed.get(SETTINGS + name) === undefined) return
      this.#queue.record(tried)
      if (tried.status === 'delivered') this.#queue.retryNow(name)
    })
    return viewDelivery(tried)
  }

  async remove({ name }: { name: string }): Promise<void> {
    this.#settings(name)
    const before = this.subscription()
    // With the last alert, all else goes too.
    if (this.#all().length === 1) this.#host.rewrite(() => this.#subscribe(before))
    else {
      this.#host.transact(() => {
        this.#host.keyed.delete(SETTINGS + name)
        for (const part of [this.#groups, this.#queue, this.#watch]) part.remove(name)
        this.#subscribe(before)
      })
    }
    // The alarm goes on if this fails, and meanwhile what is reported for nothing is dropped here.
    await this.#subscriber.tell().catch((error: unknown) => logUnlessRefusal(this.#platform, error))
  }

  subscription(): Subscription {
    return this.#subscriber.subscription
  }

  report({ feed, entries }: Report): boolean {
    const alerts = this.#all()
    const cursor = this.#cursorOf(feed)
    if (feed.erasures < cursor.erasures) return false
    const fresh = entries.filter(([serial]) => serial > cursor.serial)
    const [serial] = fresh.at(-1) ?? []
    if (serial === undefined || alerts.length === 0) return true
    const incidents = fresh.flatMap(([, incidents]) => incidents)
    this.#host.transact(() => {
      this.#host.keyed.put(FEEDS + feed.id, records.encode({ ...cursor, serial }))
      for (const alert of alerts) {
        for (const type of alert.on) {
          const own = incidents.flatMap(({ type: of, ...incident }) =>
            of === type && isFor(alert, incident) ? incident : [],
          )
          if (own.length > 0) this.#gather(alert.name, type, own, own.length)
        }
      }
    })
    return true
  }

  eraseRun({ runId, feed }: { runId: string; feed: FeedState }): void {
    const cursor = this.#cursorOf(feed)
    const erase = (incident: Incident): Incident => afterErasure(runId, incident)
    this.#host.transact(() => {
      if (feed.erasures > cursor.erasures)
        this.#host.keyed.put(FEEDS + feed.id, records.encode({ ...cursor, erasures: feed.erasures }))
      this.#groups.eraseRun(runId)
      this.#queue.rewrite(runId, (message) => ({
        ...message,
        data: erase(message.data),
        others: message.others.map(erase),
      }))
    })
  }

  async repair(): Promise<boolean> {
    const dueAt = Math.min(this.#subscriber.dueAt, this.#groups.dueAt, this.#queue.dueAt, this.#watch.dueAt)
    // An alarm that is set and not overdue comes in time for all of these.
    this.#wakeBy(dueAt === Infinity ? dueAt : Math.max(this.#host.alarm() ?? 0, dueAt))
    if (this.#all().length === 0) return this.#subscriber.dueAt < Infinity
    await this.#subscriber.tellNewCatalogs()
    return true
  }

  alarm(): Promise<void> {
    return handleAlarm(this.#host, this.#platform, async () => {
      const searchAt = this.#watch.searchIfDue(() => this.#wakeBy(this.#watch.dueAt))
      this.#host.transact(() => {
        for (const group of this.#groups.takeDue(this.#platform.now())) {
          const runIds = group.incidents.flatMap(({ run_id }) => run_id ?? [])
          this.#queue.store(group.alert, this.#messageOf(group), runIds)
        }
      })
      return Math.min(searchAt, this.#groups.dueAt, this.#queue.sendDue(), await this.#subscriber.tellIfDue())
    })
  }

  #all(): Settings[] {
    return [...walk(this.#host.keyed, under(SETTINGS))].map(([, text]) => records.decode(text))
  }

  #settings(name: string): Settings {
    const settings = records.read<Settings>(this.#host.keyed.get(SETTINGS + name))
    if (!settings) throw new Refusal('not_found', `Project "${this.#host.name}" has no alert "${name}".`)
    return settings
  }

  #cursorOf({ id }: FeedState): Cursor {
    return records.read<Cursor>(this.#host.keyed.get(FEEDS + id)) ?? { serial: 0, erasures: 0 }
  }

  #subscribe(before: Subscription): void {
    this.#subscriber.change(
      before,
      this.#all().flatMap(({ on }) => on),
    )
  }

  #gather(alert: string, type: AlertType, incidents: Incident[], count: number): void {
    this.#wakeBy(this.#groups.add({ alert, type, incidents, count }, this.#platform.now()))
  }

  #wakeBy(atMs: number): void {
    wakeBy(this.#host, atMs, this.#platform.now())
  }

  #messageOf(group: Pick<AlertMessage, 'alert' | 'type' | 'count'> & { incidents: Incident[] }): AlertMessage {
    const { alert, type, count, incidents } = group
    const data = expected(incidents[0], 'an incident')
    const sentAt = timestamp(this.#platform.now())
    return { type, timestamp: sentAt, project: this.#host.name, alert, count, data, others: incidents.slice(1) }
  }

  #view(settings: Settings): Alert {
    const { name } = settings
    const { triedAt, failure } = this.#queue.lastTried(name) ?? {}
    return {
      ...shownSettings(settings),
      project: this.#host.name,
      status: failure ? 'failing' : 'ok',
      failure: describeFailure(failure),
      last_tried_at: triedAt ? timestamp(triedAt) : undefined,
      pending: this.#queue.count(name, 'pending'),
      given_up: this.#queue.count(name, 'given_up'),
    }
  }
}

const describeFailure = (failure?: string | null): string | undefined =>
  failure ? `The receiver ${failure}.` : undefined

function viewDelivery({ id, status, tries, triedAt, failure, payload }: QueuedMessage<AlertMessage>): AlertDelivery {
  const last_tried_at = triedAt ? timestamp(triedAt) : undefined
  return { id, status, tries, last_tried_at, failure: describeFailure(failure), message: payload }
}
