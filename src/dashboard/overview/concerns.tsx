/** What somebody should look at, most urgent first. */
import type { ComponentChildren } from 'preact'
import type { Alert } from '../../wire/alerts.ts'
import type { ListedWorker, Schedule } from '../../wire/operations.ts'
import { type Backlog, type DefinitionOverview, endedIn, failedIn, type Overview } from '../../wire/overview.ts'
import { count, counted } from '../format.ts'
import { href } from '../navigation.ts'
import { Icon } from '../parts/icon.tsx'
import { Ago, RunLink } from '../parts/text.tsx'
import { ScheduleTrouble } from '../schedules.tsx'
import { percent } from './figures.ts'
import { endedRuns, FAILED, liveRuns } from './links.ts'

const ERRORS_SHOWN = 3
const CONCERNS_SHOWN = 8
/** A backlog that has workers is ordinary until it is this old. */
const LONG_WAIT_MS = 5 * 60_000

/** Those that are in trouble. */
export interface Troubled {
  schedules: Schedule[]
  workers: ListedWorker[]
  alerts: Alert[]
}

export interface Concern {
  tone: 'failed' | 'waiting'
  title: string
  link: string
  detail: ComponentChildren
}

const runsOf = (amount: number, { definition_id }: DefinitionOverview): string =>
  `${counted(amount, 'run')} of ${definition_id}`

function failures(definition: DefinitionOverview, overview: Overview): Concern {
  const { runs, errors, definition_id } = definition
  const outcome = runs.timed_out === 0 ? 'failed' : runs.failed === 0 ? 'timed out' : 'failed or timed out'
  return {
    tone: 'failed',
    title: `${runsOf(failedIn(runs), definition)} ${outcome}`,
    link: endedRuns(overview, FAILED, definition_id),
    detail: (
      <>
        {percent(failedIn(runs), endedIn(runs))} of those that ended.
        {errors.slice(0, ERRORS_SHOWN).map(({ count: times, message, run_id }) => (
          <a key={run_id} class="common-error" href={href('runs', run_id)} title={message}>
            <b>{count(times)}×</b> {message}
          </a>
        ))}
      </>
    ),
  }
}

const lacksWorker = ({ has_worker }: Backlog): boolean => !has_worker
const isLong = ({ oldest_at }: Backlog): boolean => Date.now() - Date.parse(oldest_at) >= LONG_WAIT_MS

/** One for all of a definition's pools, since its list has the runs of them all. */
function waiting(definition: DefinitionOverview): Concern {
  const { backlog, backlog_runs, definition_id } = definition
  return {
    tone: backlog.some(lacksWorker) ? 'failed' : 'waiting',
    title: `${runsOf(backlog_runs, definition)} ${backlog.every(lacksWorker) ? 'without' : 'waiting for'} a worker`,
    link: liveRuns(definition_id, 'worker'),
    detail: backlog.map(({ pool, runs, oldest_at, has_worker }) => (
      <div key={pool}>
        {has_worker ? 'The workers are behind' : 'No active worker serves it'} in the pool <code>{pool}</code>. The
        oldest {backlog.length > 1 && `of ${count(runs)} `}began to wait <Ago time={oldest_at} />.
      </div>
    )),
  }
}

const setAside = (definition: DefinitionOverview): Concern => ({
  tone: 'failed',
  title: `${runsOf(definition.set_aside, definition)} set aside`,
  link: liveRuns(definition.definition_id, 'set_aside'),
  detail: 'The engine failed on them, and tries again after its next deploy.',
})

const overdue = (definition: DefinitionOverview): Concern => ({
  tone: 'waiting',
  title: `${runsOf(definition.overdue, definition)} overdue`,
  link: liveRuns(definition.definition_id),
  detail: (
    <>
      They should have moved by now. If this lasts, run <code>stepward doctor</code>.
      <span class="actions">
        {definition.overdue_run_ids.map((runId) => (
          <RunLink key={runId} runId={runId} />
        ))}
      </span>
    </>
  ),
})

const scheduleInTrouble = (schedule: Schedule): Concern => ({
  tone: schedule.status === 'failing' ? 'failed' : 'waiting',
  title: `The schedule ${schedule.id} is ${schedule.status}`,
  link: href('schedules'),
  detail: <ScheduleTrouble schedule={schedule} />,
})

const failingEndpoint = ({ id, endpoint }: ListedWorker): Concern => ({
  tone: 'failed',
  title: `The endpoint ${id} is failing`,
  link: href('workers'),
  detail: endpoint?.failure?.message,
})

const failingAlert = ({ name, failure }: Alert): Concern => ({
  tone: 'waiting',
  title: `The alert ${name} is not getting through`,
  link: href('alerts'),
  detail: failure,
})

export function concernsOf(overview: Overview, { schedules, workers, alerts }: Troubled): Concern[] {
  const { definitions } = overview
  const unserved = definitions.filter(({ backlog }) => backlog.some(lacksWorker))
  const behind = definitions.filter(({ backlog }) => backlog.some(isLong) && !backlog.some(lacksWorker))
  return [
    ...definitions.filter(({ set_aside }) => set_aside > 0).map(setAside),
    ...workers.map(failingEndpoint),
    ...unserved.map(waiting),
    ...schedules.map(scheduleInTrouble),
    ...definitions
      .filter(({ runs }) => failedIn(runs) > 0)
      .sort((a, b) => failedIn(b.runs) - failedIn(a.runs))
      .map((definition) => failures(definition, overview)),
    ...alerts.map(failingAlert),
    ...definitions.filter((definition) => definition.overdue > 0).map(overdue),
    ...behind.map(waiting),
  ]
}

function ConcernList({ concerns }: { concerns: Concern[] }) {
  return (
    <ul>
      {concerns.map(({ tone, title, link, detail }, at) => (
        <li key={at} class={`tone-${tone}`}>
          <Icon name={tone} />
          <div>
            <a class="concern" href={link}>
              {title} <Icon name="chevron" />
            </a>
            <div class="soft">{detail}</div>
          </div>
        </li>
      ))}
    </ul>
  )
}

export function Concerns({ concerns }: { concerns: Concern[] }) {
  const more = concerns.slice(CONCERNS_SHOWN)
  return (
    <section class="card concerns" aria-label="Needs attention">
      <div class="card-heading">
        <h2>Needs attention</h2>
      </div>
      <ConcernList concerns={concerns.slice(0, CONCERNS_SHOWN)} />
      {more.length > 0 && (
        <details>
          <summary>{count(more.length)} more</summary>
          <ConcernList concerns={more} />
        </details>
      )}
    </section>
  )
}
