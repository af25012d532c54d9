import { fingerprint } from '../../common/hash.ts'
import type { Run, StartRequest } from '../../wire/runs.ts'
import { definitionFormat } from '../definitions/format.ts'
import { noticeDeploys } from '../endpoints/deploys.ts'
import type { Caller, InProject } from '../platform/caller.ts'
import { runOf } from './client.ts'
import { prepareStart } from './prepare.ts'

/** With `waitMs`, the answer waits a moment for the run's end. The rest of that wait is the caller's. */
export async function startRun(
  caller: Caller,
  request: InProject<StartRequest> & { scheduled_for?: string },
  waitMs = 0,
): Promise<Run> {
  const { platform } = caller
  const { project, definition_id, version, input, correlation = {}, idempotency_key: idempotencyKey } = request
  const id = `run_${idempotencyKey === undefined ? platform.randomHex(16) : fingerprint('start', project, idempotencyKey)}`
  if (version === undefined) await noticeDeploys(platform, project, definition_id)
  const prepared = await prepareStart(platform, id, project, definition_id, version)
  const start = {
    ...prepared,
    input,
    correlation,
    idempotencyKey,
    scheduledFor: request.scheduled_for,
    priority: request.priority,
    fairnessKey: request.fairness_key,
    versionNamed: version !== undefined,
  }
  return runOf(platform, id, definitionFormat(start.body)).start({
    start,
    waitMs,
    definitions: caller.definitions,
  })
}
