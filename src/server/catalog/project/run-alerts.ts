/** Tells alerts of each run's end, once: a summary is news only if the run's row does not have its status yet. */
import { CLOCKS_AGREE_WITHIN_MS, timestamp } from '../../../common/time.ts'
import type { FeedState, Subscription } from '../../alerts/client.ts'
import { AlertFeed } from '../../alerts/feed.ts'
import { afterErasure, incidentsOfEnd } from '../../alerts/incidents.ts'
import type { Host, Platform } from '../../platform/ports.ts'
import { parseCatalogName } from '../address.ts'
import type { Found, Query, Summary } from '../calls.ts'
import { keyOfRun } from '../queries.ts'
import { wasErased } from './tombstones.ts'

const MAX_MISSED = 2_000

export class RunAlerts {
  readonly feed: AlertFeed
  readonly #host: Host

  constructor(host: Host, platform: Platform) {
    this.#host = host
    this.feed = new AlertFeed(host, platform, parseCatalogName(host.name).project ?? '')
  }

  /** A Catalog that is younger than the project's alerts has missed the ends of its first runs. */
  subscribe(subscription: Subscription, find: (query: Query) => Found['rows']): void {
    const before = this.feed.subscription
    this.#host.transact(() => {
      this.feed.subscribe(subscription)
      if (before || !this.feed.subscription) return
      const query = { project: '', created_after: timestamp(subscription.since), limit: MAX_MISSED }
      for (const status of ['failed', 'timed_out', 'succeeded'] as const)
        for (const { run } of find({ ...query, status }).reverse()) this.feed.add(incidentsOfEnd(run))
    })
  }

  eraseRun(runId: string): FeedState | undefined {
    return this.#host.transact(() => this.feed.eraseRun(runId))
  }

  /** Comes before the summary is written. A run can be erased before any other summary has told of its end. */
  note({ run, notUndone, erases }: Summary): void {
    const subscription = run.ended_at !== undefined && this.feed.subscription
    // Rows that are copied from an earlier release are new here, and ended long ago.
    if (!subscription || Date.parse(run.ended_at ?? '') < subscription.since - CLOCKS_AGREE_WITHIN_MS) return
    const key = keyOfRun(run)
    const known = this.#host.sql(
      'SELECT 1 FROM runs WHERE status = ? AND definition_id = ? AND created_at = ? AND run_id = ?',
      ...[run.status, key.definitionId, key.createdAt, key.runId],
    )
    if (known.length > 0 || wasErased(this.#host, key)) return
    const incidents = incidentsOfEnd(run, notUndone)
    this.feed.add(erases ? incidents.map((incident) => afterErasure(run.run_id, incident)) : incidents)
  }
}
