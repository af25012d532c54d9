/**
 * The calls that Catalog objects answer. A ProjectCatalog indexes the runs of one project and shard. A ShardCatalog
 * lists a shard's ProjectCatalogs for the sweep, and holds the rows that version 0.1.0 stored until they are copied.
 */

import type { CompensationOutcome, Run, RunFilter, RunList } from '../../wire/runs.ts'
import type { FeedState, Subscription } from '../alerts/client.ts'
import type { CountsReport, CountsRequest } from './counts/calls.ts'

export interface Filed {
  run: Run
  revision: number
  /** When the sweep should wake the run; `null` for never. */
  dueAt: number | null
  /** The run has not moved since, so a list need not ask it. */
  exact: boolean
}

export interface Summary extends Filed {
  /** Someone waits for the answer. Only a Catalog that still runs 0.1.0 reads this. */
  urgent?: boolean
  /** The run is being erased: its row goes, and no late summary brings it back. */
  erases?: boolean
  /** The run has dealt with `Stored.userErasedAgoMs`. */
  knowsOfErasure?: boolean
  /** For alerts, and no part of the row. A later summary only adds to its end. A child tells of its own. */
  notUndone?: CompensationOutcome[]
}

/** Enough to find a run's row without an index of ids. */
export interface RunKey {
  definitionId: string
  createdAt: number
  runId: string
}

export interface Query extends RunFilter {
  project: string
  /** `root_only`, as every release knows it. */
  rootsOnly?: boolean
  /** Only runs of one of these. */
  definitions?: string[]
  /** The run that `run_id`, or else `root_run_id`, names. Without it those filters scan. */
  namedRun?: RunKey
  /** Only runs whose position is below the one, and above the other. */
  below?: string
  above?: string
  limit: number
}

export interface Found {
  /** In the query's order. */
  rows: (Pick<Filed, 'run' | 'exact'> & { position: string })[]
  /** The search stopped at this position, with the rows beyond it unread. */
  reached?: string
}

export type Count = NonNullable<RunList['total']>

/** An answer from one volume. If it is `sealed`, later runs are in the next. */
export type FromVolume<Answer> = Answer & { sealed: boolean }

export interface CatalogAddress {
  project: string
  shard: number
  volume: number
}

/** What the sweep needs to know of a ProjectCatalog to leave it alone. The times may be too early, never too late. */
export interface NextVisit {
  /** Rises with each change, so that a late message cannot undo a newer one. */
  sequence: number
  /** When the first run or tombstone is due. */
  dueAt: number | null
  /** When the first of its trees ended. */
  endedAt: number | null
}

/** Sent with every call from a ShardCatalog. A ProjectCatalog serves nobody else until one is `complete`. */
export interface Handover {
  /** The ShardCatalog has no row of this project, and will never have one. */
  complete: boolean
  sealedAt?: number
}

export interface Stored {
  /** A summary of a run that began after this was not stored: it belongs to the next volume. */
  sealedAt?: number
  /** The write does not count until the shard's directory has this; see `announceVisit`. */
  unconfirmed?: NextVisit
  /** The run's user was erased this long ago, before the Catalog had heard of the run. */
  userErasedAgoMs?: number
  /** The erasure does not count until the project's alerts have been told of it, with this. */
  alertFeed?: FeedState
}

/** A place in an index of runs by time. */
export interface Mark {
  at: number
  runId: string
}

export type DueRun = RunKey & Mark
export type Tombstone = Omit<DueRun, 'definitionId'>

export interface DueRunsRequest {
  /** Trees that had ended by then are past retention. */
  endedBy?: number
  overdueAfter?: Mark
  expiredAfter?: Mark
  /** The Catalog keeps this one, and never names those erasures again. */
  erasedAfter?: Mark
  limit: number
}

export interface DueRuns {
  overdue: DueRun[]
  expired: DueRun[]
  /** Roots whose rows went some minutes ago. Each must have wiped its own storage since. */
  erased?: Tombstone[]
  /** Set when all the lists are empty. */
  nextVisit?: NextVisit
}

/** What the sweep found where it could not do as `DueRuns` asked. */
export interface Exceptions {
  /** Rows whose runs no longer exist. */
  gone: RunKey[]
  /** Trees that are still in flight. Their retention is to count from `at`. */
  inFlight: DueRun[]
  /** Erasures that are not known to have finished. */
  unfinished: Tombstone[]
}

/**
 * `null` means that the handover is not complete: ask the ShardCatalog of the same shard and volume. No method shares a
 * name with one of 0.1.0, so an object that still runs that code refuses them all and stores nothing.
 */
export interface ProjectCatalogCalls extends SenderCalls {
  store(request: { summary?: Summary; copied?: Filed[]; handover?: Handover }): Stored | null
  subscribe(subscription: Subscription): FromVolume<object>
  confirmVisit(request: { sequence: number }): void
  list(request: { query: Query; handover?: Handover }): FromVolume<Found> | null
  countMatches(request: { query: Query }): FromVolume<Count> | null
  firstLive(request: { handover?: Handover }): FromVolume<{ began?: number }> | null
  count(request: { request: CountsRequest; handover?: Handover }): FromVolume<CountsReport> | null
  dueRuns(request: DueRunsRequest): DueRuns
  noteExceptions(exceptions: Exceptions): void
  /** From now on, a run of this user that is heard of late is told of the erasure. */
  noteErasedUser(request: { userId: string }): Pick<Stored, 'unconfirmed'>
}

/** When the sweep should make sure that a schedule, an endpoint or a mailbox still has its alarm. */
export interface ScheduleCheck {
  project: string
  id: string
  at: number
}

export const CHECKS_AT_ONCE = 200

export interface CheckPlan {
  done?: ScheduleCheck[]
  next: ScheduleCheck[]
}

/** Hashes, but for the project. `nonce` tells one sending from another, so that forgetting an old one never hides a new one. */
export interface Sending {
  user: string
  mailbox: string
  nonce: string
  /** Whose first Catalog has the note. Earlier releases kept every project's in the first ShardCatalog. */
  project?: string
}

export interface SenderCalls {
  noteSending(sending: Sending): void
  sendingsOf(request: { user: string }): Sending[]
  forgetSendings(sendings: Sending[]): void
}

/** The projects that have a setting of their own. */
export type Retention = [project: string, retentionMs: number][]

export interface RetentionPolicy {
  defaultRetentionMs?: number
  /** Unset, the Catalog uses its own, which only the first has. */
  retention?: Retention
}

/** `since` is when its oldest work fell due. An earlier release does not say. */
export type DueCatalog = CatalogAddress & { since?: number }

/** What the sweep has to do. `overdue` and `expired` are only of rows that have not been copied. */
export interface SweepWork {
  overdue: { runId: string; rowKey: string }[]
  /** Set if more runs are overdue. */
  overdueAfter?: string
  expired: string[]
  schedules: ScheduleCheck[]
  retention: Retention
  /** The ProjectCatalogs that have work. 0.1.0 answers without this and `hasOldRows`. */
  catalogs?: DueCatalog[]
  hasOldRows?: boolean
  /** If it was asked with `shards`: the answer of `noteShards`. */
  shards?: number
}

/** 0.1.0 makes and answers these calls during a deploy, so their names and formats stay. */
export interface ShardCatalogCalls extends SenderCalls {
  file(summary: Summary): Promise<Omit<Stored, 'unconfirmed'>>
  search(query: Query): Promise<FromVolume<Found>>
  oldestLive(request: { project?: string }): Promise<FromVolume<{ began?: number }>>
  errands(request: RetentionPolicy & { overdueAfter?: string; shards?: number }): FromVolume<SweepWork>
  /** For an old row whose run no longer exists. */
  drop(request: { rowKey: string }): void
  /** Old rows are counted once they have been copied. */
  countRuns(request: { project: string; request: CountsRequest }): Promise<FromVolume<CountsReport>>
  /** Moves one batch of old rows to their projects' Catalogs. */
  copyOldRows(): Promise<{ hasOldRows: boolean }>

  // Only for a shard's first volume.
  planVisit(request: CatalogAddress & NextVisit): void
  /** The names in the directory, in order. */
  projects(request: { from: string; limit: number }): string[]

  // Only for the first volume of the first shard.
  /** Answers the most shards that it has been told of. */
  noteShards(request: { count: number }): number
  planChecks(plan: CheckPlan): void
  retention(): Retention
  setRetention(request: { project: string; retentionMs: number | null }): void
}
