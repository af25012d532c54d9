import type { Plan } from '../../definition/plan.ts'
import type { Run } from '../../wire/runs.ts'
import { useNow } from '../attention.ts'
import { count, counted, dollars, elapsed, localTime, tokensOf, words } from '../format.ts'
import { href } from '../navigation.ts'
import { StateIcon, stateOfRun, toneOf } from '../parts/status.tsx'
import { TagLinks } from '../parts/tag-links.tsx'
import { Ago, Facts, RunLink, StepLink, sentenceOf } from '../parts/text.tsx'
import { BudgetUse } from './budget.tsx'
import type { Snapshot } from './history.ts'
import { nodeStepOf } from './marks.ts'

function sentenceOnWork({ run, attempts }: Snapshot, plan: Plan): string {
  const leased = attempts.filter(({ status }) => status === 'leased' || status === 'started')
  // A body shares its worker with its steps from code, which say more.
  const bodies = new Set(leased.map(({ node, step_key }) => node && nodeStepOf(plan, step_key)?.key))
  const held = leased.filter(({ step_key }) => !bodies.has(step_key))
  const work =
    held.length > 1
      ? `Workers are running ${counted(held.length, 'step')}.`
      : `A worker is running ${held[0]?.step_key ?? 'a step'}.`
  return run.waiting_on ? sentenceOf(run.waiting_on) : work
}

function sentenceOnEnding({ run: { ending_as }, steps }: Snapshot, plan: Plan): string | undefined {
  const handler = steps.find(({ id }) => id === plan.onFailure?.node.id)
  const doing = handler ? `Running ${handler.id}` : 'Undoing its steps'
  return ending_as && `${doing} before it ends as ${words(ending_as)}. `
}

interface SituationProps {
  snapshot: Snapshot
  plan: Plan
  onShow(stepKey: string): void
}

/** One sentence: why the run is not moving, what it is doing, or why it ended. */
export function Situation({ snapshot, plan, onShow }: SituationProps) {
  const { run } = snapshot
  const { waiting_on, status, error, failed_step, cursor } = run
  if (status !== 'running' && !error) return null
  const state = stateOfRun(run)
  const endedAt = error && (failed_step ?? cursor.step_key)
  return (
    <p class={`notice situation ${toneOf(state)}`}>
      <StateIcon state={state} />
      <span>
        {state !== 'set_aside' && sentenceOnEnding(snapshot, plan)}
        {endedAt && (
          <b>
            {failed_step ? 'Failed' : 'Stopped'} at <StepLink stepKey={endedAt} onShow={onShow} />
            {'\n'}
          </b>
        )}
        {error ?? sentenceOnWork(snapshot, plan)} {waiting_on?.run_id && <RunLink runId={waiting_on.run_id} />}
      </span>
      {waiting_on?.until && <Ago time={waiting_on.until} />}
    </p>
  )
}

function Elapsed({ run }: { run: Run }) {
  return <>{elapsed(run.created_at, run.ended_at, useNow(!run.ended_at))}</>
}

export function Figures({
  snapshot: { run, attempts, extent },
  retry,
}: {
  snapshot: Snapshot
  retry: Run | undefined
}) {
  const tokens = attempts.reduce((sum, { usage }) => sum + tokensOf(usage), 0)
  const hasTree = run.depth > 0 || attempts.some(({ child_run_id }) => child_run_id)
  const cost = dollars(run.cost_usd, run.unpriced_model !== undefined)
  const facts = {
    Started: <Ago time={run.created_at} />,
    'Starts merged': run.debounced_starts && count(run.debounced_starts),
    'Scheduled for': run.scheduled_for && localTime(run.scheduled_for),
    Priority: run.priority?.toString(),
    'Fairness key': run.fairness_key,
    'Needs a worker for': run.waiting_on?.version !== undefined && `v${run.waiting_on.version}`,
    Duration: <Elapsed run={run} />,
    Deadline: run.deadline_at && !run.ended_at && <Ago time={run.deadline_at} />,
    Steps: `${count(run.steps_used)}${run.max_steps ? ` of ${count(run.max_steps)}` : ''}`,
    [hasTree ? 'Own tokens' : 'Tokens']: tokens > 0 && `${count(tokens)}${extent === 'whole' ? '' : '+'}`,
    Cost: run.max_cost_usd ? `${cost || '$0'} of ${dollars(run.max_cost_usd)}` : cost,
    Budget: run.budget && <BudgetUse run={run} budget={run.budget} />,
    'Spent before this retry': dollars(run.earlier_cost_usd),
    'No price for': run.unpriced_model,
    Parent: run.parent_run_id && <RunLink runId={run.parent_run_id} />,
    Tree: hasTree && <a href={href('runs', undefined, { root_run_id: run.root_run_id })}>All its runs</a>,
    'Retry of': run.retry_of && <RunLink runId={run.retry_of} />,
    Tags: run.tags && <TagLinks tags={run.tags} />,
    'Retried as': retry && <RunLink runId={retry.run_id} />,
  }
  return <Facts facts={facts} layout="strip" />
}
