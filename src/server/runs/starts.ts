import { fingerprint } from '../../common/hash.ts'
import type { Run, StartRequest } from '../../wire/runs.ts'
import { definitionFormat } from '../definitions/format.ts'
import { noticeDeploys } from '../endpoints/deploys.ts'
import type { Caller, InProject } from '../platform/caller.ts'
import { runOf } from './client.ts'
import { prepareStart } from './prepare.ts'
import { awaitResult } from './reads.ts'

export async function startRun(
  caller: Caller,
  request: InProject<StartRequest> & { scheduled_for?: string },
  waitMs = 0,
): Promise<Run> {
  const { platform } = caller
  const { project, definition_id, version, input, correlation = {}, idempotency_key: idempotencyKey } = request
  const id = `run_${idempotencyKey === undefined ? platform.randomHex(16) : fingerprint('start', project, idempotencyKey)}`
  const deadline = platform.now() + waitMs
  if (version === undefined) await noticeDeploys(platform, project, definition_id)
  const prepared = await prepareStart(platform, id, project, definition_id, version)
  const start = {
    ...prepared,
    input,
    correlation,
    idempotencyKey,
    scheduledFor: request.scheduled_for,
    versionNamed: version !== undefined,
  }
  const run = await runOf(platform, id, definitionFormat(start.body)).start({
    start,
    waitMs,
    definitions: caller.definitions,
  })
  const leftMs = deadline - platform.now()
  // The run has started, so a wait that fails must not look like a start that did.
  return run.status === 'running' && leftMs > 0 ? awaitResult(caller, id, leftMs, run).catch(() => run) : run
}
