import { Refusal } from '../../common/errors.ts'
import { describeValue } from '../../common/json.ts'
import type { Platform } from '../platform/ports.ts'
import { type Stub, stub } from '../platform/rpc.ts'
import type { Run } from './object/run.ts'

const RUN_ID = /^run_[0-9a-f]{32}$/

export function noSuchRun(runId: string): Refusal {
  return new Refusal(
    'not_found',
    RUN_ID.test(runId)
      ? `There is no run ${runId}.`
      : `${describeValue(runId)} is not a run id, which is run_ and 32 hex digits.`,
  )
}

export function runOf(platform: Platform, runId: string): Stub<Run> {
  if (!RUN_ID.test(runId)) throw noSuchRun(runId)
  return stub(platform, 'Run', runId)
}
