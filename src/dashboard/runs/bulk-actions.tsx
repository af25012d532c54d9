import { useState } from 'preact/hooks'
import type { RunStatus } from '../../wire/runs.ts'
import type { Query } from '../navigation.ts'
import { Allowed } from '../parts/allowed.tsx'
import { OpenButton } from '../parts/dialog.tsx'
import { type BulkAction, BulkDialog } from './bulk-dialog.tsx'
import { isNarrowed, valuesOf } from './filter.ts'

const RETRIED: RunStatus[] = ['failed', 'timed_out', 'cancelled']

const CANCEL: BulkAction = {
  verb: 'Cancel',
  done: 'Cancelled',
  route: 'cancelRuns',
  effect: 'Each is stopped with the runs under it, and its compensations run. This cannot be taken back.',
  takesChildren: true,
  statusesOf({ status = 'running', ended, ended_after, ended_before }) {
    return valuesOf(status).includes('running') && !(ended ?? ended_after ?? ended_before) ? ['running'] : []
  },
  // A parent goes before its children, or it would fail at their end before its own turn came.
  actOnPage: ({ runs }, request) => runs.cancelMany({ ...request, order: 'oldest' }),
}

const RETRY: BulkAction = {
  verb: 'Retry',
  done: 'Retried',
  route: 'retryRuns',
  effect:
    'Each gets a new run that keeps its finished steps, unless it has a retry already. One in which a step might act twice is left as it is. A child run is retried through its root.',
  // Somebody meant to stop a cancelled run, so it is retried only if the filter names that status.
  statusesOf: ({ status = 'failed,timed_out', waiting_on }) =>
    waiting_on ? [] : RETRIED.filter((one) => valuesOf(status).includes(one)),
  actOnPage: ({ runs }, { version, ...request }) => runs.retryMany({ ...request, fromVersion: version }),
}

interface BulkActionsProps {
  filter: Query
  hasRuns: boolean
  onDone(): void
}

/** An open dialog outlasts its button, since its work empties the list. */
export function BulkActions({ filter, hasRuns, onDone }: BulkActionsProps) {
  const [open, setOpen] = useState<BulkAction>()
  const offered =
    hasRuns && isNarrowed(filter) ? [RETRY, CANCEL].filter((one) => one.statusesOf(filter).length > 0) : []
  function close(): void {
    setOpen(undefined)
    onDone()
  }
  return (
    <div class="actions">
      {offered.map((action) => (
        <Allowed key={action.verb} to={action.route}>
          <OpenButton label={`${action.verb} all`} onOpen={() => setOpen(action)} />
        </Allowed>
      ))}
      {open && <BulkDialog action={open} filter={filter} onClose={close} />}
    </div>
  )
}
