import type { RunState } from '../../../engine/index.ts'
import type { RunSession } from './session.ts'

/** For a commit, the run as it last was under that commit's version. Only that run can tell what a step was given. */
export function versionFinder({ run, log }: RunSession): (commit: number) => RunState {
  let loaded: { until: number; run: RunState } | undefined
  return (commit) => {
    const until = run.spec.earlier?.find((version) => commit < version.until)?.until
    if (until === undefined) return run
    if (loaded?.until !== until) loaded = { until, run: log.runAfter(until - 1) }
    return loaded.run
  }
}
