import type { Plan } from '../../definition/plan.ts'
import { eventsOf } from '../../definition/tree.ts'
import type { Run } from '../../wire/runs.ts'
import { href } from '../navigation.ts'
import { ActionButton } from '../parts/action-button.tsx'
import { Allowed } from '../parts/allowed.tsx'
import { Dialog, Opener } from '../parts/dialog.tsx'
import { stateOfRun } from '../parts/status.tsx'
import { useClient } from '../session.ts'
import type { Snapshot } from './history.ts'
import { MigrateButton } from './migrate-dialog.tsx'
import { RetryDialog } from './retry-dialog.tsx'
import { SignalDialog } from './signal-dialog.tsx'

function CancelDialog({ run, onClose }: { run: Run; onClose(): void }) {
  const client = useClient()
  const cancel = (form: FormData) => client.runs.cancel(run.run_id, { compensate: !form.has('abandon') })
  return (
    <Dialog title="Cancel this run?" confirm="Cancel run" danger onSubmit={cancel} onClose={onClose}>
      <p>It ends, and so does every run under it. Steps that have a compensation are undone first.</p>
      <label class="check">
        <input type="checkbox" name="abandon" /> Skip the compensations
      </label>
    </Dialog>
  )
}

function LiveActions({ snapshot: { run, waits }, plan }: { snapshot: Snapshot; plan: Plan }) {
  const { runs } = useClient()
  const { run_id, paused } = run
  const ahead = plan
    .positions()
    .flatMap(({ node, top }) => (node.kind === 'wait_event' && top >= run.cursor.index ? eventsOf(node) : []))
  const hasChildren = plan.positions().some(({ node }) => node.kind === 'subworkflow')
  // An agent's body may come to wait for any name.
  const hasAgentAhead = plan.positions().some(({ node, top }) => node.kind === 'agent' && top >= run.cursor.index)
  const takesEvents = waits.length > 0 || (!run.ending_as && (ahead.length > 0 || hasChildren || hasAgentAhead))
  const isSetAside = stateOfRun(run) === 'set_aside'
  // All of these need the same scope.
  return (
    <Allowed to="cancelRun">
      {takesEvents && !isSetAside && (
        <Opener label="Send event" icon="wait_event" primary={waits.length > 0}>
          {(close) => <SignalDialog runId={run_id} waits={waits} suggestions={[...new Set(ahead)]} onClose={close} />}
        </Opener>
      )}
      {!isSetAside && (
        <ActionButton
          label={paused ? 'Resume' : 'Pause'}
          icon={paused ? 'play' : 'pause'}
          done={paused ? 'Resumed.' : 'Paused.'}
          onAct={() => runs[paused ? 'resume' : 'pause'](run_id)}
        />
      )}
      {!isSetAside && !run.ending_as && <MigrateButton run={run} plan={plan} />}
      <Opener label="Cancel" icon="cancelled">
        {(close) => <CancelDialog run={run} onClose={close} />}
      </Opener>
    </Allowed>
  )
}

export function Actions({ snapshot, plan, retry }: { snapshot: Snapshot; plan: Plan; retry: Run | undefined }) {
  const { run } = snapshot
  if (run.status === 'running') return <LiveActions snapshot={snapshot} plan={plan} />
  if (run.parent_run_id) return null
  if (retry) {
    return (
      <a class="button" href={href('runs', retry.run_id)}>
        Open its retry
      </a>
    )
  }
  const reached = plan.body.steps.slice(0, run.cursor.index + 1).map(({ id }) => id)
  return (
    <Allowed to="retryRun">
      <Opener label="Retry" icon="loop" primary={run.status !== 'succeeded'}>
        {(close) => <RetryDialog run={run} reached={reached} onClose={close} />}
      </Opener>
    </Allowed>
  )
}
