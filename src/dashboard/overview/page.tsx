import { DAY_MS } from '../../common/limits.ts'
import type { Overview } from '../../wire/overview.ts'
import { type Loaded, useLoad } from '../load.ts'
import { href, type Route, useTitle } from '../navigation.ts'
import { Await, NoRunsYet, Notice, Problem } from '../parts/notices.tsx'
import { useCan, useClient } from '../session.ts'
import { useStale } from '../staleness.ts'
import { Charts } from './charts.tsx'
import { Concerns, concernsOf, type Troubled } from './concerns.tsx'
import { Definitions } from './definitions.tsx'
import { Totals } from './totals.tsx'

const A_DAY = { name: '24h', label: '24 hours', ms: DAY_MS }
const PERIODS = [
  { name: '1h', label: 'hour', ms: DAY_MS / 24 },
  A_DAY,
  { name: '7d', label: '7 days', ms: 7 * DAY_MS },
  { name: '30d', label: '30 days', ms: 30 * DAY_MS },
]

/** Ages differ in every answer, so polling would never slow down. The page works them out from `oldest_at`. */
function withoutAges(overview: Overview): Overview {
  for (const backlog of overview.definitions.flatMap((definition) => definition.backlog)) backlog.age_ms = 0
  return overview
}

/** A key for a part of the project may list none of them. */
function useTroubled(): Loaded<Troubled> {
  const [client, can] = [useClient(), useCan()]
  async function load(signal: AbortSignal): Promise<Troubled> {
    const [{ schedules }, { workers }, { alerts }] = await Promise.all([
      can('listSchedules') ? client.schedules.list({ signal }) : { schedules: [] },
      can('listWorkers') ? client.workers.list({ signal }) : { workers: [] },
      can('listAlerts') ? client.alerts.list({ signal }) : { alerts: [] },
    ])
    return {
      schedules: schedules.filter(({ status }) => status === 'failing' || status === 'blocked'),
      workers: workers.filter(({ status }) => status === 'failing'),
      alerts: alerts.filter(({ status }) => status === 'failing'),
    }
  }
  return useLoad('troubled', load, { poll: true })
}

function Report({ overview, troubled, label }: { overview: Overview; troubled: Loaded<Troubled>; label: string }) {
  const concerns = concernsOf(overview, troubled.data ?? { schedules: [], workers: [], alerts: [] })
  const isWhole = troubled.data && !troubled.error && !overview.is_partial
  return (
    <>
      <Problem message={troubled.error && `Schedules, endpoints and alerts could not be checked. ${troubled.error}`} />
      {overview.is_partial && (
        <Notice tone="waiting">
          Runs from before the upgrade are still being counted, so these figures are too low.
        </Notice>
      )}
      {overview.definitions.length > 0 && <Totals overview={overview} />}
      {concerns.length > 0 && <Concerns concerns={concerns} />}
      {overview.definitions.length === 0 ? (
        <NoRunsYet title={`No runs in the last ${label}`} />
      ) : (
        <>
          {isWhole && concerns.length === 0 && (
            <Notice tone="succeeded">{`No run has failed in the last ${label}, and none is stuck or without a worker.`}</Notice>
          )}
          <Charts overview={overview} />
          <Definitions overview={overview} />
        </>
      )}
    </>
  )
}

export function OverviewPage({ query }: Route) {
  useTitle('Overview')
  const client = useClient()
  const period = PERIODS.find(({ name }) => name === query.last) ?? A_DAY
  const loaded = useLoad(
    period.name,
    (signal) => client.overview({ since: new Date(Date.now() - period.ms), signal }).then(withoutAges),
    { poll: true },
  )
  const troubled = useTroubled()
  useStale(troubled.staleSince)
  return (
    <>
      <div class="heading">
        <h1>Overview</h1>
        <nav class="segments periods" aria-label="Time">
          {PERIODS.map(({ name, label }) => (
            <a key={name} href={href('overview', undefined, { last: name })} aria-current={name === period.name}>
              Last {label}
            </a>
          ))}
        </nav>
      </div>
      <Await loaded={loaded}>
        {(overview) => <Report overview={overview} troubled={troubled} label={period.label} />}
      </Await>
    </>
  )
}
