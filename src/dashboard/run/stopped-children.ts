/** A run that succeeds does not wait for a child from code that lost a race, so only that child knows what it left. */
import { useState } from 'preact/hooks'
import { ApiError } from '../../sdk/errors.ts'
import type { CompensationOutcome, Run } from '../../wire/runs.ts'
import { type Loaded, useLoad } from '../load.ts'
import { useClient } from '../session.ts'
import type { Snapshot } from './history.ts'

const CHILDREN_ASKED = 20

export interface StoppedChild {
  stepKey: string
  run: Run
}

/** It polls until they have all ended. */
export function useStoppedChildren({ run, attempts }: Snapshot): Loaded<StoppedChild[]> {
  const { runs } = useClient()
  const stopped = (run.status === 'succeeded' ? attempts : [])
    .flatMap(({ node, stopped, step_key, child_run_id }) =>
      node && stopped && child_run_id ? [{ stepKey: step_key, runId: child_run_id }] : [],
    )
    .slice(0, CHILDREN_ASKED)
  const [isAnyLive, setAnyLive] = useState(false)
  async function load(signal: AbortSignal): Promise<StoppedChild[]> {
    const answers = await Promise.all(
      stopped.map(({ stepKey, runId }) =>
        runs.get(runId, { limit: 1, values: false, signal }).then(
          ({ run }) => [{ stepKey, run }],
          // It was stopped before it began.
          (error: unknown) => (error instanceof ApiError && error.status === 404 ? [] : Promise.reject(error)),
        ),
      ),
    )
    const children = answers.flat()
    setAnyLive(children.some((child) => child.run.status === 'running'))
    return children
  }
  return useLoad(JSON.stringify(stopped), load, { poll: isAnyLive })
}

/** As the parent would show them, had it waited. */
export const outcomesOf = ({ stepKey, run }: StoppedChild): CompensationOutcome[] =>
  (run.compensations ?? []).map((one) => ({ run_id: run.run_id, ...one, step_key: `${stepKey}/${one.step_key}` }))
