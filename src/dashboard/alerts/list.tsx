import type { Alert } from '../../wire/alerts.ts'
import { count } from '../format.ts'
import { useLoad } from '../load.ts'
import { href, useTitle } from '../navigation.ts'
import { Allowed } from '../parts/allowed.tsx'
import { Opener } from '../parts/dialog.tsx'
import { Await, Empty } from '../parts/notices.tsx'
import { Badge } from '../parts/status.tsx'
import { Ago, Table } from '../parts/text.tsx'
import { useClient } from '../session.ts'
import { AlertActions, AlertDialog } from './actions.tsx'

function AlertRow({ alert, onChange }: { alert: Alert; onChange(): void }) {
  const { name, status, failure, url, on, definitions, last_tried_at, pending, given_up } = alert
  return (
    <tr>
      <td class="status">
        <Badge state={status} />
      </td>
      <td class="name">
        <a href={href('alerts', name)}>
          <b>{name}</b>
        </a>
        <small>{url}</small>
        {failure && <small class="state tone-failed">{failure}</small>}
      </td>
      <td>
        {on.join(', ')}
        {definitions && <small>of {definitions.join(', ')}</small>}
      </td>
      <td>
        <div>{last_tried_at ? <Ago time={last_tried_at} /> : 'Nothing sent yet'}</div>
        {pending > 0 && <small>{count(pending)} pending</small>}
        {given_up > 0 && <small class="state tone-failed">{count(given_up)} given up</small>}
      </td>
      <td class="controls">
        <AlertActions alert={alert} onChange={onChange} onDelete={onChange} />
      </td>
    </tr>
  )
}

export function AlertList() {
  useTitle('Alerts')
  const client = useClient()
  const loaded = useLoad('alerts', (signal) => client.alerts.list({ signal }), { poll: true })
  return (
    <>
      <header class="heading">
        <h1>Alerts</h1>
        <Allowed to="putAlert">
          <div class="actions">
            <Opener label="New alert" primary>
              {(close) => <AlertDialog onChange={loaded.reload} onClose={close} />}
            </Opener>
          </div>
        </Allowed>
      </header>
      <Await loaded={loaded}>
        {({ alerts }) =>
          alerts.length === 0 ? (
            <Empty title="No alerts">
              An alert posts to Slack or to a webhook of yours when a run fails or nothing takes a step.
            </Empty>
          ) : (
            <Table name="alerts" columns={['Status', 'Alert', 'Tells of', 'Last tried', 'Actions']}>
              {alerts.map((alert) => (
                <AlertRow key={alert.name} alert={alert} onChange={loaded.reload} />
              ))}
            </Table>
          )
        }
      </Await>
    </>
  )
}
