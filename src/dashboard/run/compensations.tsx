import type { CompensationOutcome, Run } from '../../wire/runs.ts'
import { counted } from '../format.ts'
import { LongText } from '../parts/long-text.tsx'
import { Notice, Problem } from '../parts/notices.tsx'
import { StateIcon } from '../parts/status.tsx'
import { RunLink, StepLink } from '../parts/text.tsx'
import { useStale } from '../staleness.ts'
import type { Snapshot } from './history.ts'
import { outcomesOf, useStoppedChildren } from './stopped-children.ts'

const LISTED = 50
const NAMED_IN_NOTICE = 3

const VERBS = { succeeded: 'undid', failed: 'did not undo', in_doubt: 'did not run for' }

const isDone = ({ status }: CompensationOutcome): boolean => status === 'succeeded'

interface Linking {
  onShow(stepKey: string): void
}

function Outcome({ outcome, onShow }: { outcome: CompensationOutcome } & Linking) {
  const { step_key, compensation, status, run_id, error } = outcome
  return (
    <span>
      <b>{compensation}</b> {VERBS[status]} <b>{run_id ? step_key : <StepLink stepKey={step_key} onShow={onShow} />}</b>
      {run_id && (
        <>
          {' in '}
          <RunLink runId={run_id} />
        </>
      )}
      {status === 'in_doubt' && <small>In doubt: the step may have had its effect.</small>}
      {error && (
        <small>
          <LongText text={error.message} />
        </small>
      )}
    </span>
  )
}

function Outcomes({ outcomes, onShow }: { outcomes: CompensationOutcome[] } & Linking) {
  return (
    <ol class="compensations">
      {outcomes.map((outcome) => (
        <li key={outcome.step_key}>
          <StateIcon state={outcome.status} />
          <Outcome outcome={outcome} onShow={onShow} />
        </li>
      ))}
    </ol>
  )
}

export function Compensations({ run: { compensations, status, ending_as }, onShow }: { run: Run } & Linking) {
  if (!compensations) return null
  const doneLast = compensations.toSorted((a, b) => Number(isDone(a)) - Number(isDone(b)))
  const shown = compensations.length > LISTED ? doneLast.slice(0, LISTED) : compensations
  return (
    <div>
      <h3>Compensations</h3>
      {(status === 'succeeded' || (status === 'running' && !ending_as)) && (
        <small>For branches that were stopped, and failures that the run went past. The rest of its work stands.</small>
      )}
      <Outcomes outcomes={shown} onShow={onShow} />
      {shown.length < compensations.length && (
        <p class="soft">
          <code>stepward show</code> lists the rest.
        </p>
      )}
    </div>
  )
}

/** Above the graph, because a payment may be left standing and only a person can find out. */
export function NotUndone({ snapshot, onShow }: { snapshot: Snapshot } & Linking) {
  const { data: children = [], error, staleSince } = useStoppedChildren(snapshot)
  useStale(staleSince)
  const all = [...(snapshot.run.compensations ?? []), ...children.flatMap(outcomesOf)]
  // The run has the outcomes of a child that ended before it did.
  const open = [...new Map(all.filter((outcome) => !isDone(outcome)).map((one) => [one.step_key, one])).values()]
  const undoing = children.filter(({ run }) => run.status === 'running')
  return (
    <>
      <Problem message={error && `The children that it stopped could not be checked. ${error}`} />
      {undoing.slice(0, NAMED_IN_NOTICE).map(({ stepKey, run }) => (
        <Notice key={stepKey} tone="waiting">
          <b>{stepKey}</b> was stopped, and <RunLink runId={run.run_id} /> is still undoing its steps.
        </Notice>
      ))}
      {open.length > 0 && (
        <section class="notice tone-waiting" aria-label="Not undone">
          <div>
            <b>
              Check by hand: {counted(Math.max(open.length, snapshot.run.steps_not_undone ?? 0), 'step')} not undone.
            </b>
            <Outcomes outcomes={open.slice(0, NAMED_IN_NOTICE)} onShow={onShow} />
          </div>
        </section>
      )}
    </>
  )
}
