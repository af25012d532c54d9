import type { Run } from '../../wire/runs.ts'
import { dollars, duration } from '../format.ts'
import { useLoad } from '../load.ts'
import { useClient } from '../session.ts'

/** What all the runs of this run's budget key have spent by now. */
export function BudgetUse({ run, budget }: { run: Run; budget: NonNullable<Run['budget']> }) {
  const { key, max_usd, per_ms } = budget
  const client = useClient()
  const load = (signal: AbortSignal) => client.budgets.get(key, { perMs: per_ms, project: run.project, signal })
  const { data } = useLoad(`budget ${run.run_id}`, load, {
    poll: !run.ended_at,
    revision: `${run.cost_usd} ${run.status}`,
  })
  const spent = data ? `${dollars(data.spent_usd) || '$0'} of ` : ''
  return (
    <>
      {`${spent}${dollars(max_usd)} per ${duration(per_ms)}`} <small>for all runs of {key}</small>
    </>
  )
}
