import { isContainer, nodesOf } from '../../definition/tree.ts'
import { counted } from '../format.ts'
import { useLoad } from '../load.ts'
import { href, useTitle } from '../navigation.ts'
import { Icon } from '../parts/icon.tsx'
import { Await, Empty } from '../parts/notices.tsx'
import { Ago, Table } from '../parts/text.tsx'
import { useClient } from '../session.ts'

const STEPS_SKETCHED = 12

export function DefinitionList() {
  useTitle('Definitions')
  const client = useClient()
  const loaded = useLoad('definitions', (signal) => client.definitions.list({ current: true, signal }), { poll: true })
  return (
    <>
      <h1>Definitions</h1>
      <Await loaded={loaded}>
        {(definitions) =>
          definitions.length === 0 ? (
            <Empty title="No definitions">
              A worker publishes its workflows when it starts, and <code>stepward push</code> stores a file.
            </Empty>
          ) : (
            <Table name="definitions" columns={['Definition', 'Shape', 'Steps', 'Stored']}>
              {definitions.map(({ id, version, description, body, created_at }) => (
                <tr key={id}>
                  <td class="name">
                    <a class="row-link" href={href('definitions', id)}>
                      <b>{id}</b>
                    </a>
                    <span class="tag">v{version}</span>
                    {description && <small>{description}</small>}
                  </td>
                  <td class="sketch soft wide-only">
                    {body.steps.slice(0, STEPS_SKETCHED).map((node) => (
                      <Icon key={node.id} name={node.kind} />
                    ))}
                    {body.steps.length > STEPS_SKETCHED && '…'}
                  </td>
                  <td class="number">{counted(nodesOf(body).filter((node) => !isContainer(node)).length, 'step')}</td>
                  <td class="number soft">
                    <Ago time={created_at} />
                  </td>
                </tr>
              ))}
            </Table>
          )
        }
      </Await>
    </>
  )
}
