import { useState } from 'preact/hooks'
import type { ParkedEvent } from '../wire/runs.ts'
import { useNow } from './attention.ts'
import { localTime } from './format.ts'
import { useLoad } from './load.ts'
import { go, href, type Route, useTitle } from './navigation.ts'
import { Allowed } from './parts/allowed.tsx'
import { JsonView } from './parts/json-view.tsx'
import { Await, Empty } from './parts/notices.tsx'
import { Pager } from './parts/pager.tsx'
import { RemoveButton } from './parts/remove-button.tsx'
import { Ago, Table } from './parts/text.tsx'
import { useClient } from './session.ts'

const PAGE_SIZE = 25

function Payload({ id }: { id: string }) {
  const { events } = useClient()
  const loaded = useLoad(id, (signal) => events.get(id, { signal }))
  return <Await loaded={loaded}>{({ payload }) => <JsonView label="Payload" value={payload} />}</Await>
}

function EventRow({ parked, onChange }: { parked: ParkedEvent; onChange(): void }) {
  const { events } = useClient()
  const [isOpen, setOpen] = useState(false)
  const { id, event, key, event_id, parked_at, expires_at } = parked
  const isForNewRuns = Date.parse(expires_at) > useNow()
  return (
    <tr>
      <td class="name">
        <b>{event}</b> <code>{key}</code>
        <small>{event_id}</small>
        <details onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
          <summary>Show the payload</summary>
          {isOpen && <Payload id={id} />}
        </details>
      </td>
      <td>
        Parked <Ago time={parked_at} />
        <small>{localTime(parked_at)}</small>
      </td>
      <td>
        For runs that {isForNewRuns ? 'begin' : 'began'} by
        <small>{localTime(expires_at)}</small>
      </td>
      <td class="controls">
        <Allowed to="deleteParkedEvent">
          <div class="actions">
            <RemoveButton noun="event" onRemove={() => events.delete(id).then(onChange)}>
              No run will get <b>{event}</b> for <code>{key}</code> from it. Sent again with the same id, it is a
              duplicate.
            </RemoveButton>
          </div>
        </Allowed>
      </td>
    </tr>
  )
}

function Search({ event, eventKey }: { event: string | undefined; eventKey: string | undefined }) {
  function submit(submitted: SubmitEvent & { currentTarget: HTMLFormElement }): void {
    submitted.preventDefault()
    const form = new FormData(submitted.currentTarget)
    go(href('events', undefined, { event: String(form.get('event')).trim(), key: String(form.get('key')).trim() }))
  }
  return (
    <div class="filters">
      <form key={JSON.stringify([event, eventKey])} onSubmit={submit}>
        <input name="event" aria-label="Event" placeholder="Event" defaultValue={event} />
        <input name="key" aria-label="Key" placeholder="and its key" defaultValue={eventKey} />
        <button type="submit" class="button">
          Find
        </button>
      </form>
    </div>
  )
}

export function ParkedEvents({ query: { event, key, cursor } }: Route) {
  useTitle('Parked events')
  const client = useClient()
  const loaded = useLoad(
    JSON.stringify([event, key, cursor]),
    (signal) => client.events.list({ event, key, cursor, limit: PAGE_SIZE, signal }),
    { poll: true },
  )
  return (
    <>
      <h1>Parked events</h1>
      <Search event={event} eventKey={key} />
      <Await loaded={loaded}>
        {({ events }) =>
          events.length === 0 ? (
            <Empty title={event || cursor ? 'No parked event matches' : 'No parked events'}>
              An event that finds no open wait is parked here until a run takes it.
            </Empty>
          ) : (
            <Table name="events" columns={['Event and key', 'Arrival', 'Kept', 'Actions']}>
              {events.map((parked) => (
                <EventRow key={parked.id} parked={parked} onChange={loaded.reload} />
              ))}
            </Table>
          )
        }
      </Await>
      <Pager section="events" filter={{ event, key }} cursor={cursor} nextCursor={loaded.data?.page.next_cursor} />
    </>
  )
}
