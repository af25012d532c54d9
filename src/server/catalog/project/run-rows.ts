/** The row of each run, and the indexes that are kept by hand beside it. */
import { CLOCKS_AGREE_WITHIN_MS } from '../../../common/time.ts'
import { RUN_STATUSES, type Run } from '../../../wire/runs.ts'
import { OVERDUE_MS } from '../../platform/alarms.ts'
import type { Host } from '../../platform/ports.ts'
import type { RunKey, Summary } from '../calls.ts'
import { countChange, countRemoval } from '../counts/counter.ts'
import { keyOfRun } from '../queries.ts'
import { Blocks } from './blocks.ts'
import { earlier } from './due.ts'
import { Groups, rootGroupOf, userGroupOf } from './groups.ts'
import { LabelIndex } from './label-index.ts'
import { userErasedAt, wasErased } from './tombstones.ts'

/** The status leads the key, so a run is looked for under each. */
const OF_RUN = `status IN ('${RUN_STATUSES.join("', '")}') AND definition_id = ? AND created_at = ? AND run_id = ?`
const valuesOf = ({ definitionId, createdAt, runId }: RunKey) => [definitionId, createdAt, runId]

export interface Put {
  /** Unset if the row was as new already, or the run was erased. */
  written?: { dueAt: number | null }
  /** When the run's user was erased, if the erasure could not find the run and the run has yet to hear of it. */
  missedErasureAt: number | null
}

export class RunRows {
  readonly groups: Groups
  readonly labels: LabelIndex
  readonly blocks: Blocks
  readonly #host: Host

  constructor(host: Host) {
    this.#host = host
    this.groups = new Groups(host)
    this.labels = new LabelIndex(host)
    this.blocks = new Blocks(host, this.groups)
  }

  put({ run, revision, dueAt: promised, exact, knowsOfErasure }: Summary, now: number): Put {
    const host = this.#host
    const key = keyOfRun(run)
    const [before] = host.sql<{ revision: number; status: string; missedAt: number | null; summary: string }>(
      `SELECT revision, status, missed_erasure_at AS missedAt, summary FROM runs WHERE ${OF_RUN}`,
      ...valuesOf(key),
    )
    if (!before && wasErased(host, key)) return { missedErasureAt: null }
    const missedErasureAt = knowsOfErasure ? null : before ? before.missedAt : this.#missedErasure(run)
    if (before && before.revision >= revision) return { missedErasureAt }
    // The answer that tells the run may be lost, so the sweep looks in until the run says that it knows.
    const dueAt = missedErasureAt === null ? promised : earlier(promised, now + OVERDUE_MS)
    const columns = {
      status: run.status,
      definition_id: key.definitionId,
      created_at: key.createdAt,
      run_id: key.runId,
      revision,
      exact: Number(exact),
      is_retry: Number(run.retry_of !== undefined),
      due_at: dueAt,
      ended_at: run.ended_at === undefined ? null : Date.parse(run.ended_at),
      root_group: rootGroupOf(run),
      user_group: userGroupOf(run),
      missed_erasure_at: missedErasureAt,
      summary: JSON.stringify(run),
    }
    const [names, values] = [Object.keys(columns).join(), Object.values(columns)]
    const slots = values.map(() => '?').join()
    if (before) host.sql(`UPDATE runs SET (${names}) = (${slots}) WHERE ${OF_RUN}`, ...values, ...valuesOf(key))
    else host.sql(`INSERT INTO runs (${names}) VALUES (${slots})`, ...values)
    const previous: Run | undefined = before && JSON.parse(before.summary)
    if (before?.status !== run.status) this.groups.add(run)
    this.labels.put(run, previous, now)
    this.blocks.put({ run, exact }, now)
    countChange(host, previous, run, now)
    return { written: { dueAt }, missedErasureAt }
  }

  /** `last` is the summary that erases the run, which may be the first to say that it has ended. */
  delete(key: RunKey, now: number, last?: Run): void {
    const [row] = this.#host.sql<{ summary: string }>(`SELECT summary FROM runs WHERE ${OF_RUN}`, ...valuesOf(key))
    const run: Run | undefined = row && JSON.parse(row.summary)
    if (run || !wasErased(this.#host, key)) countRemoval(this.#host, run, last, now)
    if (!run) return
    this.#host.sql(`DELETE FROM runs WHERE ${OF_RUN}`, ...valuesOf(key))
    this.labels.remove(run, now)
    this.blocks.remove(run, now)
  }

  countRetentionFrom(at: number, key: RunKey): void {
    this.#host.sql(`UPDATE runs SET ended_at = ? WHERE ${OF_RUN}`, at, ...valuesOf(key))
  }

  #missedErasure({ depth, correlation: { user_id }, created_at }: Run): number | null {
    const at = depth === 0 && user_id !== undefined ? userErasedAt(this.#host, user_id) : undefined
    return at !== undefined && Date.parse(created_at) < at + CLOCKS_AGREE_WITHIN_MS ? at : null
  }
}
