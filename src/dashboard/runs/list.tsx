import { useLoad } from '../load.ts'
import { type Query, useTitle } from '../navigation.ts'
import { Await, Empty, NoRunsYet } from '../parts/notices.tsx'
import { Pager } from '../parts/pager.tsx'
import { Table } from '../parts/text.tsx'
import { useClient } from '../session.ts'
import { BulkActions } from './bulk-actions.tsx'
import { filterOf, isNarrowed, requestOf } from './filter.ts'
import { Filters } from './filters.tsx'
import { RUN_COLUMNS, RunRow } from './row.tsx'
import { totalOf } from './total.ts'

const PAGE_SIZE = 25
/** Each poll reads this many rows at most. */
const COUNTED = 1_000

function NoRuns({ narrowed, more }: { narrowed: boolean; more: boolean }) {
  if (more) return <Empty title="None on this page">The search has not come to the end of the runs yet.</Empty>
  if (narrowed) return <Empty title="No run matches">Remove a filter, or look in another project.</Empty>
  return <NoRunsYet title="No runs yet" />
}

export function RunList({ query }: { query: Query }) {
  useTitle('Runs')
  const client = useClient()
  const filter = filterOf(query)
  const { cursor } = query
  const loaded = useLoad(
    JSON.stringify([filter, cursor]),
    async (signal) =>
      client.runs.list({ ...requestOf(filter, Date.now()), cursor, limit: PAGE_SIZE, countUpTo: COUNTED, signal }),
    { poll: true },
  )
  const total = loaded.data?.total
  return (
    <>
      <div class="heading">
        <h1>Runs</h1>
        <p class="total soft">{total?.count ? totalOf(total) : ''}</p>
        <BulkActions
          key={JSON.stringify(filter)}
          filter={filter}
          hasRuns={Boolean(total?.count)}
          onDone={loaded.reload}
        />
      </div>
      <Filters filter={filter} />
      <Await loaded={loaded}>
        {({ runs, page }) =>
          runs.length === 0 ? (
            <NoRuns narrowed={isNarrowed(filter) || Boolean(cursor)} more={page.has_more} />
          ) : (
            <Table name="runs" columns={RUN_COLUMNS}>
              {runs.map((run) => (
                <RunRow key={run.run_id} run={run} filter={filter} />
              ))}
            </Table>
          )
        }
      </Await>
      <Pager section="runs" filter={filter} cursor={cursor} nextCursor={loaded.data?.page.next_cursor} />
    </>
  )
}
