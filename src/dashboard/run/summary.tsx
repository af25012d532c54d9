import type { Run } from '../../wire/runs.ts'
import { useNow } from '../attention.ts'
import { count, dollars, elapsed, localTime, tokensOf } from '../format.ts'
import { href } from '../navigation.ts'
import { TagLinks } from '../parts/tag-links.tsx'
import { Ago, Facts, RunLink } from '../parts/text.tsx'
import { BudgetUse } from './budget.tsx'
import type { Snapshot } from './history.ts'

function Elapsed({ run }: { run: Run }) {
  return <>{elapsed(run.created_at, run.ended_at, useNow(!run.ended_at))}</>
}

function Priority({ priority }: { priority: number }) {
  return (
    <>
      {priority} <small>{priority > 0 ? 'ahead of' : 'behind'} the usual 0</small>
    </>
  )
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
    'Needs a worker for': run.waiting_on?.version !== undefined && `v${run.waiting_on.version}`,
    Duration: <Elapsed run={run} />,
    Deadline: run.deadline_at && !run.ended_at && <Ago time={run.deadline_at} />,
    Steps: `${count(run.steps_used)}${run.max_steps ? ` of ${count(run.max_steps)}` : ''}`,
    [hasTree ? 'Own tokens' : 'Tokens']: tokens > 0 && `${count(tokens)}${extent === 'whole' ? '' : '+'}`,
    Cost: run.max_cost_usd ? `${cost || '$0'} of ${dollars(run.max_cost_usd)}` : cost,
    Budget: run.budget && <BudgetUse run={run} budget={run.budget} />,
    'Spent before this retry': dollars(run.earlier_cost_usd),
    'No price for': run.unpriced_model,
    Priority: run.priority ? <Priority priority={run.priority} /> : undefined,
    'Fairness key': run.fairness_key,
    Parent: run.parent_run_id && <RunLink runId={run.parent_run_id} />,
    Tree: hasTree && <a href={href('runs', undefined, { root_run_id: run.root_run_id })}>All its runs</a>,
    'Retry of': run.retry_of && <RunLink runId={run.retry_of} />,
    Tags: run.tags && <TagLinks tags={run.tags} />,
    'Retried as': retry && <RunLink runId={retry.run_id} />,
  }
  return <Facts facts={facts} layout="strip" />
}
