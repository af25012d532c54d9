import type { BudgetUse } from '../../wire/operations.ts'
import type { CallOptions, Connection } from './connection.ts'

export class Budgets {
  readonly #connection: Connection

  constructor(connection: Connection) {
    this.#connection = connection
  }

  /** What has been spent under a `limits.budget` whose key rendered as `key`. `perMs` looks back over another time. */
  get(
    key: string,
    { perMs, project, ...options }: CallOptions & { perMs?: number; project?: string } = {},
  ): Promise<BudgetUse> {
    const query = { project: project ?? this.#connection.project, key, per_ms: perMs }
    return this.#connection.call('getBudget', { ...options, query })
  }
}
