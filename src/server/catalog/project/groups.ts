/**
 * A group is the runs of one status and definition, which the table keeps together in order of age. The indexes by user
 * and by root are split into the same groups. Their entries are rewritten with each change of status anyway.
 */
import { fingerprint } from '../../../common/hash.ts'
import type { Run } from '../../../wire/runs.ts'
import type { Host } from '../../platform/ports.ts'
import type { Query, RunKey } from '../calls.ts'
import { keyOfRun, positionOf, statusesOf } from '../queries.ts'
import type { Range } from './range-reader.ts'

/** Sorts after every name, since those are ASCII. */
const LAST = '\x7f'

/** Unset if any will do. */
export const definitionsOf = ({ definition_id, definitions }: Query): string[] | undefined =>
  definition_id === undefined ? definitions && [...new Set(definitions)] : [definition_id]

/** An id may be long, or hold text that SQLite would change. */
export const userHash = (userId: string): string => fingerprint(userId)

const groupUnder = (owner: string, { status, definition_id }: Run): string => `${owner}/${status}/${definition_id}`

export const rootGroupOf = (run: Run): string | null => (run.depth === 0 ? null : groupUnder(run.root_run_id, run))

export const userGroupOf = (run: Run): string | null =>
  run.correlation.user_id === undefined ? null : groupUnder(userHash(run.correlation.user_id), run)

export class Groups {
  readonly #host: Host
  /** By status and definition, a position that no run is above. A list that is polled then skips groups with nothing new. */
  readonly #newest = new Map<string, Map<string, string>>()

  constructor(host: Host) {
    this.#host = host
  }

  add(run: Run): void {
    const newest = this.#newest.get(run.status)
    const position = positionOf(keyOfRun(run))
    if (newest && position > (newest.get(run.definition_id) ?? '')) newest.set(run.definition_id, position)
  }

  inTable(query: Query): Range[] {
    const definitions = definitionsOf(query)
    return statusesOf(query).flatMap((status) => {
      const known = definitions ? this.#newest.get(status) : this.#newestOf(status)
      return (definitions ?? [...(known?.keys() ?? [])])
        .filter((id) => known?.has(id) ?? true)
        .map((id) => ({
          rows: 'runs WHERE status = ? AND definition_id = ?',
          values: [status, id],
          newest: known?.get(id),
        }))
    })
  }

  /** The groups of one user's hash or of one root's id. Rows of format 1 are in a group that has only that for a name. */
  inIndex(index: 'user' | 'root', owner: string, query: Query): Range[] {
    const [column, rows] = [`${index}_group`, `runs INDEXED BY by_${index}`]
    const rangeOf = (name: string, newest?: string): Range => ({
      rows: `${rows} WHERE ${column} = ?`,
      values: [name],
      newest,
    })
    const statuses: string[] = statusesOf(query)
    const prefix = statuses.length === 1 ? `${owner}/${statuses[0]}/` : `${owner}/`
    const definitions = definitionsOf(query)
    const ranges = [rangeOf(owner)]
    for (let below = prefix + LAST; ; ) {
      const [row] = this.#host.sql<RunKey & { name: string; status: string }>(
        `SELECT ${column} AS name, status, definition_id AS definitionId, created_at AS createdAt, run_id AS runId
         FROM ${rows} WHERE ${column} > ? AND ${column} < ?
         ORDER BY ${column} DESC, created_at DESC, run_id DESC LIMIT 1`,
        ...[prefix, below],
      )
      if (!row) return ranges
      const isWanted = statuses.includes(row.status) && (definitions?.includes(row.definitionId) ?? true)
      if (isWanted) ranges.push(rangeOf(row.name, positionOf(row)))
      below = row.name
    }
  }

  countOfUser(userId: string, upTo: number): number {
    const query = 'SELECT 1 FROM runs INDEXED BY by_user WHERE user_group >= ? AND user_group < ? LIMIT ?'
    return this.#host.sql(query, userHash(userId), userHash(userId) + LAST, upTo).length
  }

  /** Jumps from one definition to the next, reading one row of each. */
  firstOfEach(status: string, first: 'newest' | 'oldest'): RunKey[] {
    const [beyond, order, start] = first === 'newest' ? ['<', 'DESC', LAST] : ['>', 'ASC', '']
    const query = `SELECT definition_id AS definitionId, created_at AS createdAt, run_id AS runId FROM runs
      WHERE status = ? AND definition_id ${beyond} ?
      ORDER BY definition_id ${order}, created_at ${order}, run_id ${order} LIMIT 1`
    const keys: RunKey[] = []
    for (;;) {
      const [key] = this.#host.sql<RunKey>(query, status, keys.at(-1)?.definitionId ?? start)
      if (!key) return keys
      keys.push(key)
    }
  }

  #newestOf(status: string): Map<string, string> {
    const newest =
      this.#newest.get(status) ??
      new Map(this.firstOfEach(status, 'newest').map((key) => [key.definitionId, positionOf(key)]))
    this.#newest.set(status, newest)
    return newest
  }
}
