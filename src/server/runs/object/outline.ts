import { alsoWaitingOn, viewWaits } from '../../../engine/index.ts'
import type { WaitingOn } from '../../../wire/runs.ts'
import { CHILDREN_SHOWN, type Outline } from '../client.ts'
import type { RunSession } from './session.ts'

const WAITS_SHOWN = 20

/** Nothing else matters to a run that is set aside. */
export function otherReasonsOf({ run, outbox }: RunSession): WaitingOn[] {
  return outbox.notes.setAside ? [] : alsoWaitingOn(run)
}

export function readOutline(session: RunSession): Outline {
  const { run } = session
  // One more than is shown, to tell that there are more.
  const children = [...run.children.values()].slice(0, CHILDREN_SHOWN + 1)
  return {
    run: session.summary(),
    also_waiting_on: otherReasonsOf(session),
    waits: viewWaits(run).slice(0, WAITS_SHOWN),
    children: children.map(({ key, runId }) => ({ key, runId })),
  }
}
