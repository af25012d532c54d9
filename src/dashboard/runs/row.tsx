import type { Run } from '../../wire/runs.ts'
import { useNow } from '../attention.ts'
import { count, counted, dollars, elapsed, shortId, shortTime } from '../format.ts'
import { href, type Query } from '../navigation.ts'
import { Badge, stateOfRun } from '../parts/status.tsx'
import { TagLinks } from '../parts/tag-links.tsx'
import { Ago, sentenceOf } from '../parts/text.tsx'

export const RUN_COLUMNS = ['Status', 'Run', 'User', 'Note', 'Steps', 'Cost', 'Duration', 'Started']

const TAGS_IN_A_ROW = 3

export function RunRow({ run, filter }: { run: Run; filter: Query }) {
  const now = useNow(!run.ended_at)
  const note = [run.error, run.waiting_on && sentenceOf(run.waiting_on)].filter(Boolean).join(' · ')
  const { user_id } = run.correlation
  return (
    <tr>
      <td class="status">
        <Badge state={stateOfRun(run)} />
      </td>
      <td class="name">
        <a class="row-link" href={href('runs', run.run_id)} title={note || undefined}>
          <b>{run.definition_id}</b> <span class="mono soft">{shortId(run.run_id)}</span>
        </a>
        <span class="tag">v{run.definition_version}</span>
        {run.parent_run_id && <span class="tag">child</span>}
        {run.retry_of && <span class="tag">retry</span>}
        {run.tags && <TagLinks tags={run.tags} filter={filter} most={TAGS_IN_A_ROW} />}
      </td>
      <td class="user">
        {user_id && (
          <a href={href('runs', undefined, { ...filter, user_id })} title={user_id}>
            {user_id}
          </a>
        )}
      </td>
      <td class="note soft">
        {run.steps_not_undone && (
          <b class="not-undone tone-waiting">{counted(run.steps_not_undone, 'step')} not undone </b>
        )}
        {note}
      </td>
      <td class="number wide-only">{count(run.steps_used)}</td>
      <td class="number wide-only">{dollars(run.cost_usd, run.unpriced_model !== undefined)}</td>
      <td class="number">{elapsed(run.created_at, run.ended_at, now)}</td>
      <td class="number started">
        <span>{shortTime(run.created_at, now)}</span> <Ago time={run.created_at} />
      </td>
    </tr>
  )
}
