import { planAlertsCheck } from '../../src/server/alerts/checks.ts'
import { alertsOf } from '../../src/server/alerts/client.ts'
import { ALERT_TYPES, type AlertMessage, type AlertType } from '../../src/wire/alerts.ts'
import { InjectedFault } from './faults.ts'
import type { History } from './history.ts'
import { PROJECT, type Stage } from './stage.ts'
import { ensure } from './violation.ts'

const URL_OF_RECEIVER = 'https://receiver.test/'
const name = 'everything'

/** An alert on every type, and a receiver that is at the mercy of the same faults as an endpoint. */
export class AlertReceiver {
  readonly #stage: Stage
  /** By id. */
  readonly #messages = new Map<string, AlertMessage>()

  constructor(stage: Stage) {
    const { world } = stage
    const others = world.outside
    this.#stage = stage
    world.outside = (url, init) => (url === URL_OF_RECEIVER ? this.#answer(init) : others(url, init))
  }

  async put(): Promise<void> {
    const secret = btoa('a secret for the simulator')
    const alert = { name, on: ALERT_TYPES, url: URL_OF_RECEIVER, secret, unclaimed_after_ms: 120_000, origin: '' }
    await this.#stage.network.insist(async ({ platform }) => {
      await alertsOf(platform, PROJECT).put(alert)
      await planAlertsCheck(platform, PROJECT)
    })
  }

  /** Deletes the alert afterwards, since it keeps an alarm. */
  async check({ records, ledger }: History): Promise<void> {
    const { world, features } = this.#stage
    const runs = [...records.values()].map(({ run }) => run)
    const told = (type: AlertType): number =>
      [...this.#messages.values()].reduce((sum, message) => sum + (message.type === type ? message.count : 0), 0)
    // A run on a new shard can be erased before the sweep has subscribed to that.
    const mayMiss = features.has('reshard') && ledger.erasures.length > 0
    for (const status of ['failed', 'timed_out', 'succeeded'] as const) {
      const counts = { status, told: told(`run.${status}`), ended: runs.filter((run) => run.status === status).length }
      ensure(mayMiss ? counts.told <= counts.ended : counts.told === counts.ended, 'each end is told once', counts)
    }

    const alerts = alertsOf(world.platform, PROJECT)
    const erased = runs.filter((run) =>
      ledger.erasures.some(({ tag, done }) => done && tag === run.correlation.user_id),
    )
    for (const { message } of await alerts.deliveries({ name })) {
      for (const incident of [message.data, ...message.others]) {
        const isKept = message.type !== 'schedule.skipped' && incident.error !== undefined
        ensure(
          !isKept || !erased.some(({ run_id }) => run_id === incident.run_id),
          'an erasure reaches alerts',
          incident,
        )
      }
    }
    await alerts.remove({ name })
    await world.clock.sleep(300_000)
  }

  async #answer({ headers, body }: RequestInit): Promise<Response> {
    const { injector, dice } = this.#stage
    await injector.travel()
    if (injector.strikes('endpoint_down'))
      return dice.chance(0.5) ? new Response(null, { status: 502 }) : new Promise(() => {})
    const id = new Headers(headers).get('webhook-id') ?? ''
    const message: AlertMessage = JSON.parse(String(body))
    const { count = message.count } = this.#messages.get(id) ?? {}
    this.#stage.require(count === message.count, 'a message is the same in each try', message)
    this.#messages.set(id, message)
    if (injector.strikes('reply_lost')) throw new InjectedFault('the reply was lost')
    return new Response()
  }
}
