import { type AlertDelivery, headlineOf, type Incident, subjectOf } from '../../wire/alerts.ts'
import { count, duration } from '../format.ts'
import { useLoad } from '../load.ts'
import { go, href, useTitle } from '../navigation.ts'
import { Await, Empty, Problem } from '../parts/notices.tsx'
import { Badge } from '../parts/status.tsx'
import { Ago, Facts, RunLink, Table } from '../parts/text.tsx'
import { useClient } from '../session.ts'
import { AlertActions } from './actions.tsx'

function IncidentLine({ incident }: { incident: Incident }) {
  const { run_id, erased, error } = incident
  return (
    <small>
      {run_id && (erased ? <span class="mono">{run_id}</span> : <RunLink runId={run_id} />)} {subjectOf(incident)}
      {error && `: ${error}`}
    </small>
  )
}

function DeliveryRow({ delivery }: { delivery: AlertDelivery }) {
  const { id, status, tries, failure, message } = delivery
  const { data, others } = message
  return (
    <tr>
      <td class="status">
        <Badge state={status} />
      </td>
      <td class="name">
        <b title={id}>{headlineOf(message)}</b>
        <IncidentLine incident={data} />
        {others.length > 0 && (
          <details>
            <summary>
              {count(others.length)}
              {others.length < message.count - 1 && ` of ${count(message.count - 1)}`} more
            </summary>
            {others.map((incident, index) => (
              <IncidentLine key={index} incident={incident} />
            ))}
          </details>
        )}
      </td>
      <td>
        <div>
          {count(tries)} {tries === 1 ? 'try' : 'tries'}
        </div>
        {failure && <small class="state tone-failed">{failure}</small>}
      </td>
      <td>
        <Ago time={message.timestamp} />
      </td>
    </tr>
  )
}

function Deliveries({ title, deliveries }: { title: string; deliveries: AlertDelivery[] }) {
  return (
    <section class="stack" aria-label={title}>
      <h2>{title}</h2>
      <Table name="alert-deliveries" columns={['Status', 'Message', 'Tries', 'Made']}>
        {deliveries.map((delivery) => (
          <DeliveryRow key={delivery.id} delivery={delivery} />
        ))}
      </Table>
    </section>
  )
}

export function AlertPage({ id: name }: { id: string }) {
  useTitle(name)
  const { alerts } = useClient()
  async function load(signal: AbortSignal) {
    const [alert, latest] = await Promise.all([alerts.get(name, { signal }), alerts.deliveries(name, { signal })])
    const givenUp = alert.given_up > 0 ? await alerts.deliveries(name, { status: 'given_up', signal }) : undefined
    return { alert, latest: latest.deliveries, givenUp: givenUp?.deliveries }
  }
  const loaded = useLoad(`alert/${name}`, load, { poll: true })
  return (
    <Await loaded={loaded}>
      {({ alert, latest, givenUp }) => (
        <>
          <header class="heading">
            <h1>
              {name} <Badge state={alert.status} />
            </h1>
            <AlertActions alert={alert} onChange={loaded.reload} onDelete={() => go(href('alerts'))} />
          </header>
          <Problem message={alert.failure} />
          <Facts
            facts={{
              Receiver: `${alert.url} (${alert.format})`,
              'Tells of': alert.on.join(', '),
              Definitions: alert.definitions?.join(', '),
              'Unclaimed after':
                alert.on.some((type) => type.endsWith('.unclaimed')) && duration(alert.unclaimed_after_ms),
              Pending: alert.pending > 0 && count(alert.pending),
            }}
          />
          {latest.length === 0 ? (
            <Empty title="No messages yet">Nothing that this alert tells of has happened since it was made.</Empty>
          ) : (
            <Deliveries title="Latest deliveries" deliveries={latest} />
          )}
          {givenUp && <Deliveries title="Given up" deliveries={givenUp} />}
        </>
      )}
    </Await>
  )
}
