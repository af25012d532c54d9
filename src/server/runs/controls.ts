import type { CancelRequest, Run } from '../../wire/runs.ts'
import { type Caller, scopeOf } from '../platform/caller.ts'
import { runOf } from './client.ts'
import { walkTree } from './tree.ts'

export async function cancelRun(caller: Caller, runId: string, { compensate = true }: CancelRequest): Promise<Run> {
  return runOf(caller.platform, runId).cancel({ ...scopeOf(caller), compensate })
}

export async function pauseRun(caller: Caller, runId: string, paused: boolean): Promise<Run> {
  const { platform } = caller
  const { run, children } = await runOf(platform, runId).pause({ ...scopeOf(caller), paused })
  // The word would get down the tree by alarms. Hurrying it along means that it has arrived when this answers.
  await walkTree(children, (child) =>
    runOf(platform, child)
      .pause({})
      .then(
        (answer) => answer.children,
        () => [],
      ),
  )
  return run
}
