/** Why a run is not moving, what it is doing, or why it ended. */
import type { ComponentChildren } from 'preact'
import type { Plan } from '../../definition/plan.ts'
import type { ChildRun } from '../../wire/children.ts'
import type { Run, WaitingOn } from '../../wire/runs.ts'
import { count, counted, words } from '../format.ts'
import { LongText } from '../parts/long-text.tsx'
import { type State, StateIcon, toneOf } from '../parts/status.tsx'
import { Ago, RunLink, StepLink, sentenceOf } from '../parts/text.tsx'
import { childrenOf, stateInTree } from './children.ts'
import type { Snapshot } from './history.ts'
import { nodeStepOf } from './marks.ts'
import { SlotHolders } from './slot-holders.tsx'

const REASONS_SHOWN = 4
/** These need someone to mend something, so they come before waits that are part of the plan. */
const TROUBLES: WaitingOn['reason'][] = ['set_aside', 'worker', 'retry']

interface Reason {
  waitingOn: WaitingOn
  child?: ChildRun
}

function sentenceOnWork({ attempts }: Snapshot, plan: Plan): string {
  const leased = attempts.filter(({ status }) => status === 'leased' || status === 'started')
  // A body shares its worker with its steps from code, which say more.
  const bodies = new Set(leased.map(({ node, step_key }) => node && nodeStepOf(plan, step_key)?.key))
  const held = leased.filter(({ step_key }) => !bodies.has(step_key))
  return held.length > 1
    ? `Workers are running ${counted(held.length, 'step')}.`
    : `A worker is running ${held[0]?.step_key ?? 'a step'}.`
}

function sentenceOnEnding({ run: { ending_as }, steps }: Snapshot, plan: Plan): string | undefined {
  const handler = steps.find(({ id }) => id === plan.onFailure?.node.id)
  const doing = handler ? `Running ${handler.id}` : 'Undoing its steps'
  return ending_as && `${doing} before it ends as ${words(ending_as)}. `
}

/** Those of the run's other steps, and of the runs under it. A child that only passes on another run's is left out. */
function otherReasons(snapshot: Snapshot): Reason[] {
  const own = (snapshot.also_waiting_on ?? []).map((waitingOn): Reason => ({ waitingOn }))
  const under = childrenOf(snapshot).flatMap((child) =>
    [child.run.waiting_on ?? [], child.also_waiting_on].flat().map((waitingOn) => ({ waitingOn, child })),
  )
  const rank = ({ waitingOn }: Reason): number => Number(!TROUBLES.includes(waitingOn.reason))
  return [...own, ...under].filter(({ waitingOn }) => !waitingOn.run_id).sort((a, b) => rank(a) - rank(b))
}

function Sentence({ waitingOn }: { waitingOn: WaitingOn }) {
  return (
    <>
      <LongText text={sentenceOf(waitingOn)} /> {waitingOn.run_id && <RunLink runId={waitingOn.run_id} />}
      <SlotHolders waiting={waitingOn} />
    </>
  )
}

function Reasons({ reasons }: { reasons: Reason[] }) {
  if (reasons.length === 0) return null
  return (
    <ul class="reasons" aria-label="Also waiting">
      {reasons.slice(0, REASONS_SHOWN).map(({ waitingOn, child }) => (
        <li key={`${child?.step_key} ${waitingOn.reason} ${waitingOn.pool}`}>
          {child && (
            <>
              <b>{child.step_key}</b> <RunLink runId={child.run.run_id} />
              {': '}
            </>
          )}
          <Sentence waitingOn={waitingOn} />
        </li>
      ))}
      {reasons.length > REASONS_SHOWN && <li>And {count(reasons.length - REASONS_SHOWN)} more, in the timeline.</li>}
    </ul>
  )
}

interface SituationProps {
  snapshot: Snapshot
  plan: Plan
  onShow(stepKey: string): void
}

function Cause({ run, onShow }: { run: Run } & Pick<SituationProps, 'onShow'>) {
  const { error, failed_step, cursor, status, ending_as } = run
  if (!error) return null
  const state = ending_as ?? status
  const endedAt = failed_step ?? cursor.step_key
  return (
    <Notice state={state}>
      {endedAt && (
        <b>
          {failed_step ? 'Failed' : 'Stopped'} at <StepLink stepKey={endedAt} onShow={onShow} />
          {'\n'}
        </b>
      )}
      <LongText text={error} />
    </Notice>
  )
}

function Notice({ state, until, children }: { state: State; until?: string; children: ComponentChildren }) {
  return (
    <div class={`notice situation ${toneOf(state)}`}>
      <StateIcon state={state} />
      <div>{children}</div>
      {until && <Ago time={until} />}
    </div>
  )
}

export function Situation({ snapshot, plan, onShow }: SituationProps) {
  const { run } = snapshot
  const { waiting_on, status } = run
  const state = stateInTree(run, snapshot)
  return (
    <>
      <Cause run={run} onShow={onShow} />
      {status === 'running' && (
        <Notice state={state} until={waiting_on?.until}>
          {state !== 'set_aside' && sentenceOnEnding(snapshot, plan)}
          {waiting_on ? <Sentence waitingOn={waiting_on} /> : sentenceOnWork(snapshot, plan)}
          <Reasons reasons={otherReasons(snapshot)} />
        </Notice>
      )}
    </>
  )
}
