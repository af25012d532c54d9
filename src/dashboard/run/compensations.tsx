import type { CompensationOutcome, Run } from '../../wire/runs.ts'
import { counted } from '../format.ts'
import { StateIcon } from '../parts/status.tsx'
import { RunLink } from '../parts/text.tsx'

const LISTED = 50
const NAMED_IN_NOTICE = 3

const VERBS = { succeeded: 'undid', failed: 'did not undo', in_doubt: 'did not run for' }

const isDone = ({ status }: CompensationOutcome): boolean => status === 'succeeded'

function Outcome({ outcome: { step_key, compensation, status, run_id, error } }: { outcome: CompensationOutcome }) {
  return (
    <span>
      <b>{compensation}</b> {VERBS[status]} <b>{step_key}</b>
      {run_id && (
        <>
          {' in '}
          <RunLink runId={run_id} />
        </>
      )}
      {status === 'in_doubt' && <small>In doubt: the step may have had its effect.</small>}
      {error && <small>{error.message}</small>}
    </span>
  )
}

function Outcomes({ outcomes }: { outcomes: CompensationOutcome[] }) {
  return (
    <ol class="compensations">
      {outcomes.map((outcome) => (
        <li key={outcome.step_key}>
          <StateIcon state={outcome.status} />
          <Outcome outcome={outcome} />
        </li>
      ))}
    </ol>
  )
}

export function Compensations({ run: { compensations } }: { run: Run }) {
  if (!compensations) return null
  const doneLast = compensations.toSorted((a, b) => Number(isDone(a)) - Number(isDone(b)))
  const shown = compensations.length > LISTED ? doneLast.slice(0, LISTED) : compensations
  return (
    <div>
      <h3>Compensations</h3>
      <Outcomes outcomes={shown} />
      {shown.length < compensations.length && (
        <p class="soft">
          <code>stepward show</code> lists the rest.
        </p>
      )}
    </div>
  )
}

/** Above the graph, because a payment may be left standing and only a person can find out. */
export function NotUndone({ run: { compensations = [] } }: { run: Run }) {
  const open = compensations.filter((outcome) => !isDone(outcome))
  if (open.length === 0) return null
  return (
    <section class="notice tone-waiting" aria-label="Not undone">
      <div>
        <b>Check by hand: {counted(open.length, 'step')} not undone.</b>
        <Outcomes outcomes={open.slice(0, NAMED_IN_NOTICE)} />
      </div>
    </section>
  )
}
