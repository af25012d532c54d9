import type { Schedule } from '../wire/operations.ts'
import { localTime } from './format.ts'
import { useLoad } from './load.ts'
import { href, useTitle } from './navigation.ts'
import { Dialog, Opener } from './parts/dialog.tsx'
import { Await, announceOutcome, Empty } from './parts/notices.tsx'
import { Badge } from './parts/status.tsx'
import { Ago, RunLink, Table } from './parts/text.tsx'
import { useClient } from './session.ts'

function ScheduleRow({ schedule, onChange }: { schedule: Schedule; onChange(): void }) {
  const { schedules } = useClient()
  const { id, paused, next, definition_id, last_run_id, last_error } = schedule
  const toggle = (): void =>
    announceOutcome(
      schedules[paused ? 'resume' : 'pause'](id).then(onChange),
      `${paused ? 'Resumed' : 'Paused'} ${id}.`,
    )
  return (
    <tr>
      <td class="status">
        <Badge state={paused ? 'paused' : 'active'} />
      </td>
      <td class="name">
        <b>{id}</b>
        <small>
          starts <a href={href('definitions', definition_id)}>{definition_id}</a>
          {schedule.overlap && `, overlap: ${schedule.overlap}`}
          {schedule.priority ? `, priority: ${schedule.priority}` : ''}
        </small>
      </td>
      <td>
        <code>{schedule.cron}</code>
        <small>{schedule.time_zone ?? 'UTC'}</small>
      </td>
      <td title={next.map(localTime).join('\n')}>
        {!paused && next[0] && (
          <>
            <Ago time={next[0]} />
            <small>{localTime(next[0])}</small>
          </>
        )}
      </td>
      <td>
        {last_run_id && <RunLink runId={last_run_id} />}
        {last_error && <small class="state tone-failed">{last_error}</small>}
      </td>
      <td class="controls">
        <div class="actions">
          <button type="button" class="button" onClick={toggle}>
            {paused ? 'Resume' : 'Pause'}
          </button>
          <Opener label="Delete">
            {(close) => (
              <Dialog
                title={`Delete ${id}?`}
                confirm="Delete schedule"
                danger
                onSubmit={() => schedules.delete(id).then(onChange)}
                onClose={close}
              >
                <p>It starts no more runs. Those that it has started stay.</p>
              </Dialog>
            )}
          </Opener>
        </div>
      </td>
    </tr>
  )
}

export function Schedules() {
  useTitle('Schedules')
  const client = useClient()
  const loaded = useLoad('schedules', (signal) => client.schedules.list({ signal }), { poll: true })
  return (
    <>
      <h1>Schedules</h1>
      <Await loaded={loaded}>
        {({ schedules }) =>
          schedules.length === 0 ? (
            <Empty title="No schedules">
              Add one with <code>stepward schedules</code> or <code>client.schedules.put</code>.
            </Empty>
          ) : (
            <Table name="schedules" columns={['Status', 'Schedule', 'Cron', 'Next', 'Last run', 'Actions']}>
              {schedules.map((schedule) => (
                <ScheduleRow key={schedule.id} schedule={schedule} onChange={loaded.reload} />
              ))}
            </Table>
          )
        }
      </Await>
    </>
  )
}
