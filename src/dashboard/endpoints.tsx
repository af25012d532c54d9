import type { Endpoint } from '../wire/push.ts'
import { useLoad } from './load.ts'
import { href, useTitle } from './navigation.ts'
import { Await, Empty } from './parts/notices.tsx'
import { Badge } from './parts/status.tsx'
import { Ago, Table } from './parts/text.tsx'
import { useClient } from './session.ts'

function EndpointRow({ endpoint }: { endpoint: Endpoint }) {
  const { name, status, failure, url, binding, definitions, pools } = endpoint
  return (
    <tr>
      <td class="status">
        <Badge state={status} />
      </td>
      <td class="name">
        <b>{name}</b>
        <small>{url ?? `service binding ${binding}`}</small>
        {failure && (
          <small class="state tone-failed">
            <span>
              {failure.message} It began to fail <Ago time={failure.since} />.
            </span>
          </small>
        )}
      </td>
      <td>
        {definitions.map(({ id, version }) => (
          <div key={`${version}/${id}`}>
            <a href={href('definitions', id, { version: String(version) })}>{id}</a> v{version}
          </div>
        ))}
        <small>pools: {pools.join(', ')}</small>
      </td>
      <td>
        {endpoint.calls_in_flight} of {endpoint.max_concurrency}
      </td>
      <td>
        <Ago time={endpoint.deploy_noticed_at} />
      </td>
    </tr>
  )
}

export function Endpoints() {
  useTitle('Endpoints')
  const client = useClient()
  const loaded = useLoad('endpoints', (signal) => client.endpoints.list({ signal }), { poll: true })
  return (
    <>
      <h1>Endpoints</h1>
      <Await loaded={loaded}>
        {({ endpoints }) =>
          endpoints.length === 0 ? (
            <Empty title="No endpoints">
              Add one with <code>stepward endpoints put</code> or <code>client.endpoints.put</code>.
            </Empty>
          ) : (
            <Table name="endpoints" columns={['Status', 'Endpoint', 'Serves', 'Calls', 'Deployed']}>
              {endpoints.map((endpoint) => (
                <EndpointRow key={endpoint.name} endpoint={endpoint} />
              ))}
            </Table>
          )
        }
      </Await>
    </>
  )
}
