import type { ListedWorker } from '../wire/operations.ts'
import type { Endpoint } from '../wire/push.ts'
import { count } from './format.ts'
import { useLoad } from './load.ts'
import { href, useTitle } from './navigation.ts'
import { Await, Empty } from './parts/notices.tsx'
import { Badge } from './parts/status.tsx'
import { Ago, Table } from './parts/text.tsx'
import { useClient } from './session.ts'

const DEFINITIONS_SHOWN = 5

type Served = NonNullable<ListedWorker['definitions']>

function Definitions({ served }: { served: Served }) {
  return served.map(({ id, versions }) => (
    <div key={id}>
      <a href={href('definitions', id, { version: versions && String(Math.max(...versions)) })}>{id}</a>{' '}
      {versions?.map((version) => `v${version}`).join(', ') ?? 'any version'}
    </div>
  ))
}

function Serves({ definitions }: { definitions: Served | undefined }) {
  if (!definitions) return <div>Any definition</div>
  const rest = definitions.slice(DEFINITIONS_SHOWN)
  return (
    <>
      <Definitions served={definitions.slice(0, DEFINITIONS_SHOWN)} />
      {rest.length > 0 && (
        <details>
          <summary>{count(rest.length)} more</summary>
          <Definitions served={rest} />
        </details>
      )}
    </>
  )
}

function EndpointFacts({ endpoint: { url, binding, failure } }: { endpoint: Endpoint }) {
  return (
    <>
      <small>endpoint at {url ?? `service binding ${binding}`}</small>
      {failure && (
        <small class="state tone-failed">
          <span>
            {failure.message} It began to fail <Ago time={failure.since} />.
          </span>
        </small>
      )}
    </>
  )
}

function WorkerRow({ worker }: { worker: ListedWorker }) {
  const { id, kind, status, pools, definitions, last_seen_at, endpoint } = worker
  return (
    <tr>
      <td class="status">
        <Badge state={status} />
      </td>
      <td class="name">
        <b>{id}</b>
        {endpoint ? (
          <EndpointFacts endpoint={endpoint} />
        ) : (
          <small>{kind === 'engine' ? "the engine's own Worker" : 'polling worker'}</small>
        )}
      </td>
      <td>
        <Serves definitions={definitions} />
        <small>pools: {pools.join(', ')}</small>
      </td>
      <td>
        {last_seen_at && (
          <>
            seen <Ago time={last_seen_at} />
          </>
        )}
        {endpoint && (
          <>
            {endpoint.calls_in_flight} of {endpoint.max_concurrency} calls
            <small>
              deployed <Ago time={endpoint.deploy_noticed_at} />
            </small>
          </>
        )}
      </td>
    </tr>
  )
}

export function Workers() {
  useTitle('Workers')
  const client = useClient()
  const loaded = useLoad('workers', (signal) => client.workers.list({ signal }), { poll: true })
  return (
    <>
      <h1>Workers</h1>
      <Await loaded={loaded}>
        {({ workers, has_more }) =>
          workers.length === 0 ? (
            <Empty title="No workers">
              Nothing is running this project's steps. Start <code>stepward worker</code>, add an endpoint with{' '}
              <code>stepward endpoints put</code>, or give your workflows to <code>createEngine</code>.
            </Empty>
          ) : (
            <>
              <Table name="workers" columns={['Status', 'Worker', 'Serves', 'Activity']}>
                {workers.map((worker) => (
                  <WorkerRow key={`${worker.kind}/${worker.id}`} worker={worker} />
                ))}
              </Table>
              {has_more && <p class="soft">There are more than can be listed.</p>}
            </>
          )
        }
      </Await>
    </>
  )
}
