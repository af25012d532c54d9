import type { Endpoint, EndpointRequest } from '../../wire/push.ts'
import type { Camel } from '../casing.ts'
import type { CallOptions, Connection } from './connection.ts'

/** The handlers that the engine calls when there is work; see `createHandler`. */
export class Endpoints {
  readonly #connection: Connection

  constructor(connection: Connection) {
    this.#connection = connection
  }

  /** The engine asks the handler what it serves and publishes that, so the handler must be deployed first. */
  put(name: string, endpoint: Camel<EndpointRequest>, options?: CallOptions): Promise<Endpoint> {
    const body = this.#connection.inProject(endpoint)
    return this.#connection.call('putEndpoint', { ...options, params: { name }, body })
  }

  get(name: string, options?: CallOptions): Promise<Endpoint> {
    return this.#connection.call('getEndpoint', { ...options, params: { name }, query: this.#query() })
  }

  async list(options?: CallOptions): Promise<{ endpoints: Endpoint[] }> {
    const pages = await this.#connection.pages('listEndpoints', { ...options, query: this.#query() })
    return { endpoints: pages.flatMap(({ endpoints }) => endpoints) }
  }

  /** Steps that have begun there can still be reported. The others wait for another endpoint or a worker. */
  async delete(name: string, options?: CallOptions): Promise<void> {
    await this.#connection.call('deleteEndpoint', { ...options, params: { name }, query: this.#query() })
  }

  #query(): { project?: string } {
    return { project: this.#connection.project }
  }
}
