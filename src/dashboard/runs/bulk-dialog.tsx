import { useEffect, useRef, useState } from 'preact/hooks'
import type { Client } from '../../sdk/client/client.ts'
import type { RouteName } from '../../wire/routes.ts'
import { type BulkReply, MAX_COUNTED, type RunFilter, type RunStatus } from '../../wire/runs.ts'
import { count, counted, words } from '../format.ts'
import { useLoad } from '../load.ts'
import type { Query } from '../navigation.ts'
import { Dialog } from '../parts/dialog.tsx'
import { Await, announce } from '../parts/notices.tsx'
import { RunLink } from '../parts/text.tsx'
import { useClient } from '../session.ts'
import { requestOf } from './filter.ts'
import { totalOf } from './total.ts'

const PAGE_SIZE = 50
const REFUSALS_SHOWN = 5

export interface BulkAction {
  verb: string
  done: string
  route: RouteName
  effect: string
  /** It can be applied to a child run by itself. */
  takesChildren?: boolean
  /** Those of the filter's statuses that it applies to. */
  statusesOf(filter: Query): RunStatus[]
  actOnPage(client: Client, request: RunFilter & { limit: number; cursor?: string }): Promise<BulkReply>
}

interface Progress {
  done: number
  refused: BulkReply['refused']
  cursor?: string
  isOver?: boolean
}

const outcomeOf = ({ done }: BulkAction, progress: Progress): string =>
  `${done} ${counted(progress.done, 'run')}${progress.refused.length > 0 ? `; ${count(progress.refused.length)} refused` : ''}.`

/** Counts the runs, and gives a request that leaves out any that begin later: nobody has agreed to those. */
async function planOf({ runs }: Client, request: RunFilter, signal: AbortSignal) {
  const listed = await runs.list({ ...request, order: 'newest', limit: 1, countUpTo: MAX_COUNTED, signal })
  const [newest] = listed.runs
  const created_before = newest ? new Date(Date.parse(newest.created_at) + 1).toISOString() : request.created_before
  return { request: { ...request, created_before }, total: listed.total ?? { count: 0, exact: false } }
}

function Refusals({ refused }: Pick<Progress, 'refused'>) {
  if (refused.length === 0) return null
  return (
    <ul class="refusals">
      {refused.slice(0, REFUSALS_SHOWN).map(({ run_id, message }) => (
        <li key={run_id}>
          <RunLink runId={run_id} /> {message}
        </li>
      ))}
      {refused.length > REFUSALS_SHOWN && <li>and {count(refused.length - REFUSALS_SHOWN)} more</li>}
    </ul>
  )
}

export function BulkDialog({ action, filter, onClose }: { action: BulkAction; filter: Query; onClose(): void }) {
  const client = useClient()
  const status = action.statusesOf(filter)
  const [withChildren, setWithChildren] = useState(false)
  const [progress, setProgress] = useState<Progress>()
  const plan = useLoad(String(withChildren), (signal) =>
    planOf(client, { ...requestOf(filter, Date.now()), status, root_only: !withChildren }, signal),
  )
  const isOpen = useRef(true)
  useEffect(
    () => () => {
      isOpen.current = false
    },
    [],
  )
  const { request, total } = plan.data ?? {}
  const isOver = progress?.isOver || (total?.exact && total.count === 0)

  /** After a failure it goes on from the page that failed. */
  async function act(): Promise<'stay' | undefined> {
    if (isOver) return undefined
    if (!request) return 'stay'
    let now: Progress = progress ?? { done: 0, refused: [] }
    setProgress(now)
    while (isOpen.current && !now.isOver) {
      const { runs, refused, page } = await action.actOnPage(client, {
        ...request,
        limit: PAGE_SIZE,
        cursor: now.cursor,
      })
      const done = now.done + runs.length
      now = { done, refused: [...now.refused, ...refused], cursor: page.next_cursor, isOver: !page.has_more }
      setProgress(now)
    }
    if (isOpen.current && now.refused.length > 0) return 'stay'
    announce(`${now.isOver ? '' : 'Stopped. '}${outcomeOf(action, now)}`)
    return undefined
  }

  const confirm = isOver ? 'Done' : progress ? 'Go on' : `${action.verb} ${total ? totalOf(total) : 'runs'}`
  return (
    <Dialog title={`${action.verb} all`} confirm={confirm} danger={!isOver} onSubmit={act} onClose={onClose}>
      <Await loaded={plan}>
        {({ total }) => (
          <p>
            The filter has <b>{totalOf(total)}</b> with the status {status.map(words).join(' or ')}
            {withChildren ? '' : ', not counting child runs'}. {action.effect}
          </p>
        )}
      </Await>
      {action.takesChildren && filter.root_only !== 'true' && !progress && (
        <label class="check">
          <input type="checkbox" checked={withChildren} onChange={() => setWithChildren(!withChildren)} />
          Also child runs that match, whose parents may then fail
        </label>
      )}
      {progress && (
        <div class="stack" role="status">
          <progress
            aria-label="Progress"
            max={total?.count}
            value={progress.isOver ? total?.count : progress.done + progress.refused.length}
          />
          <p>
            {outcomeOf(action, progress)} {progress.isOver ? '' : 'Close stops it.'}
          </p>
          <Refusals refused={progress.refused} />
        </div>
      )}
    </Dialog>
  )
}
