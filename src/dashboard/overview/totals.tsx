import { backlogIn, endedIn, failedIn, type Overview } from '../../wire/overview.ts'
import { count, counted, duration } from '../format.ts'
import { costOf, percent } from './figures.ts'
import { ENDED, endedRuns, FAILED, liveRuns } from './links.ts'

function Tile(props: { label: string; value: string; note: string; link: string; tone?: string | false }) {
  return (
    <a class={`card tile ${props.tone || ''}`} href={props.link}>
      <span>{props.label}</span> <b>{props.value}</b> <small>{props.note}</small>
    </a>
  )
}

export function Totals({ overview }: { overview: Overview }) {
  const { total, definitions } = overview
  const { runs, duration_ms, unpriced_runs } = total
  const [failed, backlog] = [failedIn(runs), backlogIn(definitions)]
  const hasNoWorker = definitions.some((definition) => definition.backlog.some(({ has_worker }) => !has_worker))
  const share = (part: number): string =>
    duration_ms ? `${percent(part, endedIn(runs))} of ended runs` : 'none has ended'
  return (
    <nav class="tiles" aria-label="Totals">
      <Tile label="Running" value={count(runs.running)} note="now" link={liveRuns()} />
      <Tile
        label="Backlog"
        value={count(backlog)}
        note="waiting for a worker"
        link={liveRuns(undefined, 'worker')}
        tone={hasNoWorker && 'tone-waiting'}
      />
      <Tile
        label="Succeeded"
        value={count(runs.succeeded)}
        note={share(runs.succeeded)}
        link={endedRuns(overview, 'succeeded')}
      />
      <Tile
        label="Failed"
        value={count(failed)}
        note={share(failed)}
        link={endedRuns(overview, FAILED)}
        tone={failed > 0 && 'tone-failed'}
      />
      <Tile
        label="Median duration"
        value={duration_ms ? duration(duration_ms.p50) : '–'}
        note={duration_ms ? `95% within ${duration(duration_ms.p95)}` : 'none has ended'}
        link={endedRuns(overview, ENDED)}
      />
      <Tile
        label="Cost"
        value={costOf(total) || '$0'}
        note={unpriced_runs > 0 ? `${counted(unpriced_runs, 'run')} had usage with no price` : 'of ended runs'}
        link={endedRuns(overview, ENDED)}
      />
    </nav>
  )
}
