import type { Run } from '../../../wire/runs.ts'
import type { MigrationRequest } from '../client.ts'
import { withdrawOffers } from './offers.ts'
import { type RunSession, TICK } from './session.ts'

export async function migrate(session: RunSession, request: MigrationRequest): Promise<Run> {
  const { run, log, outbox } = session
  const { version, body, pins, rename, dryRun } = request
  const { spec } = run
  const target = { version, pins, rename, plan: log.planOf({ ...spec, version }, JSON.stringify(body)) }
  // Offers and summaries name the version, so they are made anew.
  const amend = (now: number): void => {
    if (run.spec === spec) return
    withdrawOffers(outbox, now)
    outbox.post({ type: 'summary', urgent: true }, now)
  }
  const migration = session.apply({ type: 'migrate', target, dryRun }, { holdBodies: true, amend })
  if (migration instanceof Error) throw migration
  await session.applyForRouter(TICK)
  return { ...session.view(), migration }
}
