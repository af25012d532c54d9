import type { MigrateRequest, Run } from '../../wire/runs.ts'
import { definitionFormat } from '../definitions/format.ts'
import { type Caller, scopeOf } from '../platform/caller.ts'
import { runOf } from './client.ts'
import { prepareStart } from './prepare.ts'

export async function migrateRun(caller: Caller, runId: string, request: MigrateRequest): Promise<Run> {
  const { platform } = caller
  const { project, definition_id } = await runOf(platform, runId).summary(scopeOf(caller))
  const { version, body, pins } = await prepareStart(platform, runId, project, definition_id, request.version)
  const migration = { version, body, pins, rename: request.rename, dryRun: request.dry_run }
  return runOf(platform, runId, definitionFormat(body)).migrate({
    ...scopeOf(caller),
    ...migration,
  })
}
