import type { CancelRequest, Run } from '../../protocol/runs.ts'
import { runOf } from '../addresses.ts'
import type { Caller } from './caller.ts'
import { walkTree } from './tree.ts'

export async function cancelRun(
  { platform, project }: Caller,
  runId: string,
  { compensate = true }: CancelRequest,
): Promise<Run> {
  return runOf(platform, runId).cancel({ project, compensate })
}

export async function pauseRun({ platform, project }: Caller, runId: string, paused: boolean): Promise<Run> {
  const { run, children } = await runOf(platform, runId).pause({ project, paused })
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
