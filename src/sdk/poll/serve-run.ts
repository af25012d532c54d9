import type { Lease } from '../../wire/steps.ts'
import { CLAIMING, MAX_CLAIM } from './claimer.ts'
import { Scheduler, type SchedulerOptions } from './scheduler.ts'

export interface ServeRunOptions extends Omit<SchedulerOptions, 'definitions' | 'fail'> {
  runId: string
  /** Gives up: bodies are aborted, and their leases left to expire. */
  signal: AbortSignal
}

/**
 * Serves one run for as long as it has steps ready and `mayTake` allows. Resolves, once all is reported, to the leases
 * that it began with. Rejects only if that first claim fails.
 */
export async function serveRun({ runId, signal, ...options }: ServeRunOptions): Promise<Lease[]> {
  const { connection, terms, concurrency, setting } = options
  const { leases } = await connection.call('claimSteps', {
    body: {
      ...terms,
      project: connection.project,
      run_id: runId,
      request_id: connection.runtime.uniqueId(),
      max: Math.min(concurrency, MAX_CLAIM),
    },
    ...CLAIMING,
    signal,
  })
  const scheduler = new Scheduler({ ...options, fail: setting.notify })
  const giveUp = (): void => {
    void scheduler.finish()
    scheduler.abandon('the place that the step ran in has run out of time')
  }
  signal.addEventListener('abort', giveUp)
  scheduler.admit(leases)
  await scheduler.drained()
  signal.removeEventListener('abort', giveUp)
  return leases
}
