import { listRuns } from '../../../src/server/catalog/lists.ts'
import type { Run, RunFilter } from '../../../src/wire/runs.ts'
import { matches } from '../../catalog/filters.ts'
import { PROJECT, type Stage } from '../stage.ts'
import { ensure } from '../violation.ts'

/** `kept` is every run that was not erased, as it ended. */
export async function checkLists({ world }: Stage, kept: Run[]): Promise<void> {
  // Whoever sets a member of the state sets a tag of that name.
  for (const { run_id, state = {}, tags = {} } of kept) {
    const isTagged = Object.keys(state).every((name) => name in tags)
    ensure(isTagged, 'the tags of an attempt are kept with its result', { run_id, state, tags })
  }
  const last = kept.at(-1)
  const filters: RunFilter[] = [
    {},
    { status: ['failed', 'cancelled'], root_only: true, order: 'oldest' },
    { ended_after: last?.created_at, version: last?.definition_version },
    ...Object.entries(last?.tags ?? {}).map(([name, value]) => ({ tags: { [name]: value } })),
  ]
  const describe = (runs: Run[]) =>
    runs.map((run) => [run.run_id, run.status, Object.entries(run.tags ?? {}).sort()].join()).sort()
  for (const filter of filters) {
    const { runs } = await listRuns({ platform: world.platform }, { project: PROJECT, ...filter, limit: 1_000 })
    const [listed, expected] = [describe(runs), describe(kept.filter((run) => matches(run, filter)))]
    ensure(String(listed) === String(expected), 'the list holds each run, as it ended', { filter, listed, expected })
  }
}
