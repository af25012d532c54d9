import { addUsd } from '../../../src/engine/index.ts'
import { readCounts } from '../../../src/server/catalog/counts/client.ts'
import { readOverview } from '../../../src/server/overview/overview.ts'
import { END_STATUSES } from '../../../src/wire/overview.ts'
import { type History, ms } from '../history.ts'
import { PROJECT, type Stage } from '../stage.ts'
import { ensure } from '../violation.ts'

/** The first read stores the counts, so the runs that are live then must change them as they end. */
export async function storeCounts({ network }: Stage): Promise<void> {
  await network.attempt(({ platform }) => readCounts(platform, PROJECT, {}))
}

/** Once all runs have ended. Those that were erased count too. */
export async function checkCounts({ world }: Stage, { records }: History): Promise<void> {
  const runs = [...records.values()].map(({ run }) => run)
  const since = new Date(Math.min(world.clock.now(), ...runs.map(({ created_at }) => ms(created_at))) - 3_600_000)
  const overview = await readOverview({ platform: world.platform }, PROJECT, { since: since.toISOString() })
  const report = await readCounts(world.platform, PROJECT, {})
  for (const id of new Set([...runs, ...overview.definitions].map(({ definition_id }) => definition_id))) {
    const own = runs.filter(({ definition_id }) => definition_id === id)
    const shown = overview.definitions.find(({ definition_id }) => definition_id === id)
    const totals = report.definitions.find((counts) => counts.id === id)?.totals.ended
    const ended = END_STATUSES.map((status) => own.filter((run) => run.status === status).length)
    const expected = {
      ended,
      totals: ended,
      live: [0, 0, 0, 0],
      cost: own.reduce((sum, { cost_usd }) => addUsd(sum, cost_usd), 0),
      longestMs: Math.max(0, ...own.map(({ created_at, ended_at }) => ms(ended_at) - ms(created_at))),
    }
    const counted = shown && {
      ended: END_STATUSES.map((status) => shown.runs[status]),
      totals: END_STATUSES.map((status) => totals?.[status]),
      live: [shown.runs.running, shown.set_aside, shown.overdue, shown.backlog.length],
      cost: shown.cost_usd,
      longestMs: shown.duration_ms?.max,
    }
    ensure(JSON.stringify(counted) === JSON.stringify(expected), 'the overview counts each run once, as it ended', {
      id,
      counted,
      expected,
    })
  }
}
