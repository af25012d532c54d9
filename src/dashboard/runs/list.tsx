import type { Run } from '../../wire/runs.ts'
import { useNow } from '../attention.ts'
import { count, dollars, elapsed, shortId } from '../format.ts'
import { useLoad } from '../load.ts'
import { href, type Query, useTitle } from '../navigation.ts'
import { Await, Empty } from '../parts/notices.tsx'
import { Badge, stateOfRun } from '../parts/status.tsx'
import { Ago, sentenceOf, Table } from '../parts/text.tsx'
import { useClient } from '../session.ts'
import { Filters, filterOf } from './filters.tsx'

const PAGE_SIZE = 25

function RunRow({ run }: { run: Run }) {
  const now = useNow(!run.ended_at)
  const note = run.error ?? (run.waiting_on && sentenceOf(run.waiting_on))
  return (
    <tr>
      <td class="status">
        <Badge state={stateOfRun(run)} />
      </td>
      <td class="name">
        <a class="row-link" href={href('runs', run.run_id)}>
          <b>{run.definition_id}</b> <span class="mono soft">{shortId(run.run_id)}</span>
        </a>
        <span class="tag">v{run.definition_version}</span>
        {run.parent_run_id && <span class="tag">child</span>}
        {run.retry_of && <span class="tag">retry</span>}
        {run.compensations?.some(({ status }) => status !== 'succeeded') && <span class="tag">not undone</span>}
      </td>
      <td class="note soft">{note}</td>
      <td class="number wide-only">{count(run.steps_used)}</td>
      <td class="number wide-only">{dollars(run.cost_usd, run.unpriced_model !== undefined)}</td>
      <td class="number">{elapsed(run.created_at, run.ended_at, now)}</td>
      <td class="number soft">
        <Ago time={run.created_at} />
      </td>
    </tr>
  )
}

function NoRuns({ narrowed, more }: { narrowed: boolean; more: boolean }) {
  if (more) return <Empty title="None on this page">The search has not reached the oldest run yet.</Empty>
  if (narrowed) return <Empty title="No run matches">Remove a filter, or look in another project.</Empty>
  return (
    <Empty title="No runs yet">
      Start one from a <a href={href('definitions')}>definition</a>, or with <code>stepward run</code>.
    </Empty>
  )
}

export function RunList({ query }: { query: Query }) {
  useTitle('Runs')
  const client = useClient()
  const filter = filterOf(query)
  const { cursor } = query
  const loaded = useLoad(
    JSON.stringify([filter, cursor]),
    (signal) => client.runs.list({ ...filter, cursor, limit: PAGE_SIZE, signal }),
    { poll: true },
  )
  const older = loaded.data?.page.next_cursor
  return (
    <>
      <h1>Runs</h1>
      <Filters filter={filter} />
      <Await loaded={loaded}>
        {({ runs, page }) =>
          runs.length === 0 ? (
            <NoRuns narrowed={Object.keys(filter).length > 0 || Boolean(cursor)} more={page.has_more} />
          ) : (
            <Table name="runs" columns={['Status', 'Run', 'Note', 'Steps', 'Cost', 'Duration', 'Started']}>
              {runs.map((run) => (
                <RunRow key={run.run_id} run={run} />
              ))}
            </Table>
          )
        }
      </Await>
      <nav class="actions pager" aria-label="Pages" onClickCapture={() => scrollTo(0, 0)}>
        {cursor && (
          <a class="button" href={href('runs', undefined, filter)}>
            Newest
          </a>
        )}
        {older && (
          <a class="button" href={href('runs', undefined, { ...filter, cursor: older })}>
            Older
          </a>
        )}
      </nav>
    </>
  )
}
