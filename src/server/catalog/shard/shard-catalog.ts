/**
 * What a shard's projects share. In 0.1.0 it held all of their runs, so it also stands in for a ProjectCatalog: for
 * callers that run 0.1.0, and for everyone until that project's old rows are copied. A row is deleted here only after
 * its ProjectCatalog has it, and a search reads here first, so a row that is on its way is never missed.
 */

import { expected } from '../../../common/invariant.ts'
import { mapInParallel } from '../../platform/parallel.ts'
import type { Host, Platform } from '../../platform/ports.ts'
import { hasRows } from '../../platform/rows.ts'
import { beingUpgraded } from '../../platform/rpc.ts'
import { parseCatalogName, projectCatalogOf, shardCatalogOf } from '../address.ts'
import type {
  CatalogAddress,
  CheckPlan,
  Filed,
  Found,
  FromVolume,
  Handover,
  NextVisit,
  Query,
  Retention,
  RetentionPolicy,
  ShardCatalogCalls,
  Stored,
  Summary,
  SweepWork,
} from '../calls.ts'
import type { CountsReport, CountsRequest } from '../counts/calls.ts'
import { formatOf, mergeFound } from '../queries.ts'
import { records } from '../records.ts'
import { Senders } from '../senders.ts'
import { announceVisit } from '../visits.ts'
import { Directory } from './directory.ts'
import {
  expiredRoots,
  firstRows,
  forgetTombstones,
  overdueRuns,
  projectsIn,
  removeRow,
  rowKeyOf,
  runsOf,
  wasErased,
} from './old-rows.ts'
import { findOldRuns } from './old-search.ts'
import { readRetention, writeRetention } from './retention.ts'
import { dueChecks, planChecks } from './schedule-checks.ts'

const ITEMS_AT_ONCE = 200
const CATALOGS_AT_ONCE = 1_000
const CATALOGS_ASKED = 500
const ROWS_COPIED_AT_ONCE = 500
/** Each takes up to three calls. */
const PROJECTS_COPIED_AT_ONCE = 250

export class ShardCatalog extends Senders implements ShardCatalogCalls {
  readonly #host: Host
  readonly #platform: Platform
  readonly #shard: number
  readonly #volume: number
  readonly #directory: Directory
  /** Only 0.1.0 sealed a ShardCatalog. */
  readonly #sealedAt: number | undefined

  constructor(host: Host, platform: Platform) {
    super(host)
    const { shard, volume } = parseCatalogName(host.name)
    this.#host = host
    this.#platform = platform
    this.#shard = shard
    this.#volume = volume
    this.#directory = new Directory(host, shard)
    this.#sealedAt = records.read(host.keyed.get('sealed'))
  }

  async file(summary: Summary): Promise<Omit<Stored, 'unconfirmed'>> {
    const { run } = summary
    const { keyed } = this.#host
    const createdAt = Date.parse(run.created_at)
    const isWanted = createdAt <= (this.#sealedAt ?? Infinity) && !wasErased(keyed, run)
    const old = records.read<Filed>(keyed.get(rowKeyOf(run)))
    // Even with nothing to store, the call makes the handover and puts the ProjectCatalog in the directory.
    const stored = await this.#forward(run.project, old ? [old] : [], isWanted ? summary : undefined)
    // 0.1.0 would take one project's seal for the whole shard's. Its run tries again once it has the new code.
    if (isWanted && createdAt > (stored.sealedAt ?? Infinity)) throw beingUpgraded()
    return { sealedAt: this.#sealedAt, userErasedAgoMs: stored.userErasedAgoMs, alertFeed: stored.alertFeed }
  }

  async search(query: Query): Promise<FromVolume<Found>> {
    const old = findOldRuns(this.#host.keyed, query)
    const answer = await projectCatalogOf(this.#platform, this.#addressOf(query.project), formatOf(query)).list({
      query,
      handover: this.#handoverOf(query.project),
    })
    const { sealed, ...copied } = expected(answer ?? undefined, 'the answer to a handover')
    return { ...mergeFound([old, copied], query), sealed: sealed || this.#isSealed }
  }

  async countRuns({
    project,
    request,
  }: {
    project: string
    request: CountsRequest
  }): Promise<FromVolume<CountsReport>> {
    const handover = this.#handoverOf(project)
    const answer = await this.#catalogOf(project).count({ request, handover })
    const { definitions, isPartial, sealed } = expected(answer ?? undefined, 'the answer to a handover')
    return { definitions, isPartial: isPartial || !handover.complete, sealed: sealed || this.#isSealed }
  }

  /** Where finding out would take a scan, it answers 0: that only keeps parked events for longer. */
  async oldestLive({ project }: { project?: string }): Promise<FromVolume<{ began?: number }>> {
    const unknown = { began: 0, sealed: this.#isSealed }
    if (this.#hasOldRows(project)) return unknown
    if (project !== undefined) return this.#firstLive(this.#addressOf(project), this.#handoverOf(project))
    const catalogs = this.#directory.all(CATALOGS_ASKED + 1)
    if (catalogs.length > CATALOGS_ASKED) return unknown
    const answers = await mapInParallel(catalogs, (address) => this.#firstLive(address, { complete: false }))
    const times = answers.flatMap(({ began }) => began ?? [])
    return { began: times.length > 0 ? Math.min(...times) : undefined, sealed: this.#isSealed }
  }

  errands(request: RetentionPolicy & { overdueAfter?: string; shards?: number }): FromVolume<SweepWork> {
    const { keyed } = this.#host
    const now = this.#platform.now()
    const { defaultRetentionMs, retention = this.retention() } = request
    this.#host.transact(() => forgetTombstones(keyed, now))
    return {
      ...overdueRuns(keyed, now, request.overdueAfter, ITEMS_AT_ONCE),
      expired: expiredRoots(keyed, now, retention, defaultRetentionMs, ITEMS_AT_ONCE),
      schedules: dueChecks(keyed, now),
      retention,
      catalogs: this.#directory.due(now, retention, defaultRetentionMs, CATALOGS_AT_ONCE),
      hasOldRows: this.#hasOldRows(),
      shards: request.shards && this.noteShards({ count: request.shards }),
      sealed: this.#isSealed,
    }
  }

  noteShards({ count }: { count: number }): number {
    const known = records.read<number>(this.#host.keyed.get('shards')) ?? 1
    if (count > known) this.#host.keyed.put('shards', records.encode(count))
    return Math.max(count, known)
  }

  drop({ rowKey }: { rowKey: string }): void {
    this.#host.transact(() => removeRow(this.#host.keyed, rowKey))
  }

  /** It needs no cursor: the rows that are left are the ones to copy. */
  async copyOldRows(): Promise<{ hasOldRows: boolean }> {
    const rows = firstRows(this.#host.keyed, ROWS_COPIED_AT_ONCE)
    const projects = [...new Set(rows.map(({ run }) => run.project))].slice(0, PROJECTS_COPIED_AT_ONCE)
    await mapInParallel(projects, (project) =>
      this.#forward(
        project,
        rows.filter(({ run }) => run.project === project),
      ),
    )
    return { hasOldRows: this.#hasOldRows() }
  }

  planVisit(request: CatalogAddress & NextVisit): void {
    this.#directory.planVisit(request)
  }

  projects({ from, limit }: { from: string; limit: number }): string[] {
    const uncopied = [...projectsIn(this.#host.keyed)].filter((project) => project >= from)
    return [...new Set([...this.#directory.projects(from, limit), ...uncopied])].sort().slice(0, limit)
  }

  planChecks(plan: CheckPlan): void {
    this.#host.transact(() => planChecks(this.#host.keyed, plan))
  }

  retention(): Retention {
    return readRetention(this.#host.keyed)
  }

  setRetention({ project, retentionMs }: { project: string; retentionMs: number | null }): void {
    writeRetention(this.#host.keyed, project, retentionMs)
  }

  get #isSealed(): boolean {
    return this.#sealedAt !== undefined
  }

  /** Has the ProjectCatalog store old rows and a summary, sees that the sweep will find them, and deletes the rows. */
  async #forward(project: string, copied: Filed[], summary?: Summary): Promise<Stored> {
    const answer = await this.#catalogOf(project).store({ copied, summary, handover: this.#handoverOf(project) })
    const stored = expected(answer ?? undefined, 'the answer to a handover')
    if (stored.unconfirmed) {
      const directory = this.#volume === 0 ? this.#directory : shardCatalogOf(this.#platform, this.#shard, 0)
      await announceVisit(this.#platform, directory, this.#addressOf(project), stored.unconfirmed)
    }
    this.#host.transact(() => {
      for (const { run } of copied) removeRow(this.#host.keyed, rowKeyOf(run))
    })
    return stored
  }

  async #firstLive(address: CatalogAddress, handover: Handover): Promise<FromVolume<{ began?: number }>> {
    const answer = await projectCatalogOf(this.#platform, address).firstLive({ handover })
    return expected(answer ?? undefined, 'the answer to a handover')
  }

  #hasOldRows(project?: string): boolean {
    return hasRows(this.#host.keyed, runsOf(project))
  }

  #handoverOf(project: string): Handover {
    return { complete: !this.#hasOldRows(project), sealedAt: this.#sealedAt }
  }

  #addressOf(project: string): CatalogAddress {
    return { project, shard: this.#shard, volume: this.#volume }
  }

  #catalogOf(project: string) {
    return projectCatalogOf(this.#platform, this.#addressOf(project))
  }
}
