import type { Alert, AlertDelivery, AlertRequest } from '../../wire/alerts.ts'
import type { Camel } from '../casing.ts'
import type { CallOptions, Connection } from './connection.ts'

/**
 * Messages that the engine posts when something happens.
 *
 * ```ts
 * await client.alerts.put('on-call', { on: ['run.failed'], url: 'https://example.com/alerts', secret })
 * ```
 */
export class Alerts {
  readonly #connection: Connection

  constructor(connection: Connection) {
    this.#connection = connection
  }

  /** An alert that exists keeps its `url` and `secret` if they are left out. */
  put(name: string, alert: Camel<AlertRequest>, options?: CallOptions): Promise<Alert> {
    const body = this.#connection.inProject(alert)
    return this.#connection.call('putAlert', { ...options, params: { name }, body })
  }

  get(name: string, options?: CallOptions): Promise<Alert> {
    return this.#connection.call('getAlert', { ...options, params: { name }, query: this.#query() })
  }

  list(options?: CallOptions): Promise<{ alerts: Alert[] }> {
    return this.#connection.call('listAlerts', { ...options, query: this.#query() })
  }

  /** The latest 20 messages, or with a `status` up to 100 that have it. Newest first. */
  deliveries(
    name: string,
    { status, ...options }: { status?: AlertDelivery['status'] } & CallOptions = {},
  ): Promise<{ deliveries: AlertDelivery[] }> {
    const query = { ...this.#query(), status }
    return this.#connection.call('listAlertDeliveries', { ...options, params: { name }, query })
  }

  /** Posts an `alert.test` message once. The answer's `status` is `delivered`, or else its `failure` says why not. */
  test(name: string, options?: CallOptions): Promise<AlertDelivery> {
    return this.#connection.call('testAlert', { ...options, params: { name }, body: this.#query(), once: true })
  }

  /** Messages that have not been delivered go with it. */
  async delete(name: string, options?: CallOptions): Promise<void> {
    await this.#connection.call('deleteAlert', { ...options, params: { name }, query: this.#query() })
  }

  #query(): { project?: string } {
    return { project: this.#connection.project }
  }
}
