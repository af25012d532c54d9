import { Refusal } from '../../common/errors.ts'
import type { RunFilter, RunList } from '../../wire/runs.ts'
import type { Caller, InProject } from '../platform/caller.ts'
import { mapInParallel } from '../platform/parallel.ts'
import { allows, checkAllowed } from '../projects/key-limits.ts'
import { redactErrors } from '../redaction.ts'
import { runOf } from '../runs/client.ts'
import { searchCatalog } from './client.ts'

const DEFAULT_LIMIT = 50
const CURSOR = /^\d{15}\/run_[0-9a-f]{32}$/

export async function listRuns(
  caller: Caller,
  request: InProject<RunFilter> & { limit?: number; cursor?: string },
): Promise<RunList> {
  const { platform, definitions } = caller
  checkAllowed(caller, 'definitions', request.definition_id, 'definition_id')
  const { cursor, limit = DEFAULT_LIMIT, ...filter } = request
  const position = cursor?.replace('.', '/')
  if (position !== undefined && !CURSOR.test(position)) {
    throw new Refusal('bad_request', 'cursor is not one that this list gave out.', { field: 'cursor' })
  }
  const { rows, below } = await searchCatalog(platform, { ...filter, definitions, limit, below: position })
  // During a deploy, a Catalog may not know `definitions` yet.
  const allowed = rows.filter(({ run }) => allows(caller, 'definitions', run.definition_id))
  // A busy run does not pay for a row each time it moves; whoever lists it asks it instead.
  const runs = await mapInParallel(allowed, async ({ run, exact }) =>
    exact
      ? run
      : runOf(platform, run.run_id)
          .summary({})
          .catch(() => run),
  )
  return {
    runs: runs.filter(({ status }) => status === (filter.status ?? status)).map(redactErrors),
    page: { has_more: below !== undefined, next_cursor: below?.replace('/', '.') },
  }
}
