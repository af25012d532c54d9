import type { Schedule } from '../wire/operations.ts'
import { count, counted, localTime } from './format.ts'
import { useLoad } from './load.ts'
import { href, useTitle } from './navigation.ts'
import { ActionButton } from './parts/action-button.tsx'
import { Allowed } from './parts/allowed.tsx'
import { Await, Empty } from './parts/notices.tsx'
import { RemoveButton } from './parts/remove-button.tsx'
import { Badge } from './parts/status.tsx'
import { Ago, RunLink, Table } from './parts/text.tsx'
import { useClient } from './session.ts'

export function ScheduleTrouble({
  schedule: { status, skips, failures, last_run_id, last_error },
}: {
  schedule: Schedule
}) {
  return (
    <>
      {status === 'blocked' && skips?.since && last_run_id && (
        <small class="state tone-waiting">
          <span>
            {counted(skips.in_a_row, 'tick')} skipped in a row, the first <Ago time={skips.since} />:{' '}
            <RunLink runId={last_run_id} /> has not ended.
          </span>
        </small>
      )}
      {failures && (
        <small class="state tone-failed">
          <span>
            {counted(failures.in_a_row, 'failure')} in a row, the first <Ago time={failures.since} />.
          </span>
        </small>
      )}
      {last_error && <small class="state tone-failed">Its last start was refused: {last_error}</small>}
    </>
  )
}

function LastRuns({ schedule: { last_outcome, last_run_id } }: { schedule: Schedule }) {
  return (
    <>
      {last_outcome && (
        <>
          <Badge state={last_outcome.status} />
          <small>
            <RunLink runId={last_outcome.run_id} /> <Ago time={last_outcome.ended_at} />
          </small>
        </>
      )}
      {last_run_id && last_run_id !== last_outcome?.run_id && (
        <small>
          started <RunLink runId={last_run_id} />
        </small>
      )}
    </>
  )
}

function ScheduleRow({ schedule, onChange }: { schedule: Schedule; onChange(): void }) {
  const { schedules } = useClient()
  const { id, paused, next, definition_id, skips } = schedule
  return (
    <tr>
      <td class="status">
        <Badge state={schedule.status} />
      </td>
      <td class="name">
        <b>{id}</b>
        <small>
          starts <a href={href('definitions', definition_id)}>{definition_id}</a>
          {schedule.overlap && `, overlap: ${schedule.overlap}`}
          {schedule.priority ? `, priority: ${schedule.priority}` : ''}
        </small>
        <ScheduleTrouble schedule={schedule} />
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
        <LastRuns schedule={schedule} />
      </td>
      <td>
        {skips && (
          <>
            {count(skips.total)} skipped
            <small>
              last <Ago time={skips.last_at} />
            </small>
          </>
        )}
      </td>
      <td class="controls">
        <div class="actions">
          <Allowed to="pauseSchedule">
            <ActionButton
              label={paused ? 'Resume' : 'Pause'}
              done={`${paused ? 'Resumed' : 'Paused'} ${id}.`}
              onAct={() => schedules[paused ? 'resume' : 'pause'](id).then(onChange)}
            />
          </Allowed>
          <Allowed to="deleteSchedule">
            <RemoveButton noun="schedule" name={id} onRemove={() => schedules.delete(id).then(onChange)}>
              It starts no more runs. Those that it has started stay.
            </RemoveButton>
          </Allowed>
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
            <Table name="schedules" columns={['Status', 'Schedule', 'Cron', 'Next', 'Last run', 'Skips', 'Actions']}>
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
