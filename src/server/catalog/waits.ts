import type { WaitReason } from '../../wire/runs.ts'
import type { Filed } from './calls.ts'

/** What a listed run waits on. One whose summary is not exact may have moved since, so it is `busy` until it is asked. */
export function waitOf({ run, exact }: Pick<Filed, 'run' | 'exact'>): WaitReason | 'busy' | undefined {
  if (run.status !== 'running') return undefined
  return exact ? run.waiting_on?.reason : 'busy'
}
