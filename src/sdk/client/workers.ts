import type { WorkerList } from '../../wire/operations.ts'
import type { CallOptions, Connection } from './connection.ts'

export class Workers {
  readonly #connection: Connection

  constructor(connection: Connection) {
    this.#connection = connection
  }

  /** The polling workers seen lately, the endpoints and the engine's own Worker, with what each serves. */
  list(options?: CallOptions): Promise<WorkerList> {
    return this.#connection.call('listWorkers', { ...options, query: { project: this.#connection.project } })
  }
}
