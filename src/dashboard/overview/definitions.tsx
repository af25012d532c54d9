import { backlogIn, type DefinitionOverview, failedIn, type Overview } from '../../wire/overview.ts'
import { count, counted, duration } from '../format.ts'
import { href } from '../navigation.ts'
import { Table } from '../parts/text.tsx'
import { Sparkline } from './charts.tsx'
import { costOf } from './figures.ts'
import { ENDED, endedRuns, FAILED, liveRuns } from './links.ts'

const COUNTS = ['Running', 'Backlog', 'Succeeded', 'Failed', 'Cancelled']

function Row({ definition, overview }: { definition: DefinitionOverview; overview: Overview }) {
  const { definition_id: id, runs, duration_ms, unpriced_runs } = definition
  const cells: [amount: number, link: string, tone?: string][] = [
    [runs.running, liveRuns(id)],
    [backlogIn([definition]), liveRuns(id, 'worker'), 'tone-waiting'],
    [runs.succeeded, endedRuns(overview, 'succeeded', id)],
    [failedIn(runs), endedRuns(overview, FAILED, id), 'tone-failed'],
    [runs.cancelled, endedRuns(overview, 'cancelled', id)],
  ]
  const cost = costOf(definition)
  return (
    <tr>
      <td class="name">
        <a href={href('runs', undefined, { definition_id: id })}>
          <b>{id}</b>
        </a>
      </td>
      <td class="trend">
        <Sparkline trend={definition.trend} />
      </td>
      {cells.map(([amount, link, tone], column) => (
        <td key={column} class="number" data-label={COUNTS[column]}>
          {amount > 0 && (
            <a class={tone} href={link}>
              {count(amount)}
            </a>
          )}
        </td>
      ))}
      {(['p50', 'p95', 'p99'] as const).map((name) => (
        <td key={name} class="number soft" data-label={name}>
          {duration_ms && duration(duration_ms[name])}
        </td>
      ))}
      <td class="number" data-label="Cost">
        {cost && (
          <a
            href={endedRuns(overview, ENDED, id)}
            title={unpriced_runs > 0 ? `${counted(unpriced_runs, 'run')} had usage with no price` : undefined}
          >
            {cost}
          </a>
        )}
      </td>
    </tr>
  )
}

export function Definitions({ overview }: { overview: Overview }) {
  return (
    <Table name="by-definition" columns={['Definition', 'Trend', ...COUNTS, 'p50', 'p95', 'p99', 'Cost']}>
      {overview.definitions.map((definition) => (
        <Row key={definition.definition_id} definition={definition} overview={overview} />
      ))}
    </Table>
  )
}
