import type { Plan } from '../../definition/plan.ts'
import { eventsOf } from '../../definition/tree.ts'
import { waitsInTree } from '../../wire/children.ts'
import type { Run } from '../../wire/runs.ts'
import { useLoad } from '../load.ts'
import { href, route } from '../navigation.ts'
import { ActionButton } from '../parts/action-button.tsx'
import { Allowed } from '../parts/allowed.tsx'
import { Dialog, Opener } from '../parts/dialog.tsx'
import { stateOfRun } from '../parts/status.tsx'
import { useCan, useClient } from '../session.ts'
import { SendButton } from './event-sender.tsx'
import type { Snapshot } from './history.ts'
import { MigrateButton } from './migrate-dialog.tsx'
import { RetryDialog } from './retry-dialog.tsx'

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

function PauseButton({ run: { run_id, paused, waiting_on } }: { run: Run }) {
  const { runs } = useClient()
  const pausedParent = paused && waiting_on?.run_id
  if (pausedParent) {
    return (
      <a class="button" href={href('runs', pausedParent)}>
        Open its paused parent
      </a>
    )
  }
  return (
    <Allowed to={paused ? 'resumeRun' : 'pauseRun'}>
      <ActionButton
        label={paused ? 'Resume' : 'Pause'}
        icon={paused ? 'play' : 'pause'}
        done={paused ? 'Resumed.' : 'Paused.'}
        onAct={() => runs[paused ? 'resume' : 'pause'](run_id)}
      />
    </Allowed>
  )
}

function LiveActions({ snapshot, plan }: { snapshot: Snapshot; plan: Plan }) {
  const { run } = snapshot
  const waits = waitsInTree(snapshot)
  const ahead = plan
    .positions()
    .flatMap(({ node, top }) => (node.kind === 'wait_event' && top >= run.cursor.index ? eventsOf(node) : []))
  const hasChildren = plan.positions().some(({ node }) => node.kind === 'subworkflow')
  // An agent's body may come to wait for any name.
  const hasAgentAhead = plan.positions().some(({ node, top }) => node.kind === 'agent' && top >= run.cursor.index)
  const takesEvents = waits.length > 0 || (!run.ending_as && (ahead.length > 0 || hasChildren || hasAgentAhead))
  const isSetAside = stateOfRun(run) === 'set_aside'
  return (
    <>
      {takesEvents && !isSetAside && (
        <SendButton label="Send event" primary={waits.length > 0} waits={waits} suggestions={[...new Set(ahead)]} />
      )}
      {!isSetAside && <PauseButton run={run} />}
      <Allowed to="migrateRun">{!isSetAside && !run.ending_as && <MigrateButton run={run} plan={plan} />}</Allowed>
      <Allowed to="cancelRun">
        <Opener label="Cancel" icon="cancelled">
          {(close) => <CancelDialog run={run} onClose={close} />}
        </Opener>
      </Allowed>
    </>
  )
}

/** Only a root can be retried, once it has ended, and its retry takes up the child. */
function RetryOfRoot({ run: { root_run_id, status } }: { run: Run }) {
  const client = useClient()
  const mayRetry = useCan()('retryRun')
  const root = useLoad(root_run_id, (signal) => client.runs.get(root_run_id, { limit: 1, values: false, signal })).data
  if (!root) return null
  const retries = mayRetry && status !== 'succeeded' && root.run.ended_at !== undefined
  return (
    <a
      class={retries ? 'button primary' : 'button'}
      href={href('runs', root_run_id, retries ? { dialog: 'retry' } : {})}
    >
      {retries ? 'Retry its root run' : 'Open its root run'}
    </a>
  )
}

interface ActionsProps {
  snapshot: Snapshot
  plan: Plan
  /** The run that retries this one: `null` if there is none, and absent until that is known. */
  retry: Run | null | undefined
}

export function Actions({ snapshot, plan, retry }: ActionsProps) {
  const { run } = snapshot
  if (run.status === 'running') return <LiveActions snapshot={snapshot} plan={plan} />
  if (run.parent_run_id) return <RetryOfRoot run={run} />
  if (retry) {
    return (
      <a class="button" href={href('runs', retry.run_id)}>
        Open its retry
      </a>
    )
  }
  if (retry === undefined) return null
  const reached = plan.body.steps.slice(0, run.cursor.index + 1).map(({ id }) => id)
  return (
    <Allowed to="retryRun">
      <Opener
        label="Retry"
        icon="loop"
        primary={run.status !== 'succeeded'}
        beginsOpen={route.value.query.dialog === 'retry'}
      >
        {(close) => <RetryDialog run={run} reached={reached} onClose={close} />}
      </Opener>
    </Allowed>
  )
}
