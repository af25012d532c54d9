import { isRefusal, Refusal } from '../../common/errors.ts'
import { CORRELATION_FIELDS, type Page, type Run, type RunFilter, type RunList } from '../../wire/runs.ts'
import type { Caller, InProject } from '../platform/caller.ts'
import { mapInParallel } from '../platform/parallel.ts'
import type { Platform } from '../platform/ports.ts'
import { allows, checkAllowed } from '../projects/key-limits.ts'
import { redactErrors } from '../redaction.ts'
import { runOf } from '../runs/client.ts'
import { searchCatalog } from './client.ts'
import { keyOfRun, positionOf } from './queries.ts'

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
  const named = await locate(platform, filter.run_id ?? filter.root_run_id)
  if (named === 'not_found' || (named && !sharesCorrelation(named, filter)))
    return { runs: [], page: { has_more: false } }
  const namedRun = named && keyOfRun(named)
  const { rows, below } = await searchCatalog(platform, { ...filter, definitions, namedRun, limit, below: position })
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
    page: pageAbove(below),
  }
}

const pageAbove = (position: string | undefined): Page => ({
  has_more: position !== undefined,
  next_cursor: position?.replace('/', '.'),
})

export const pageEndingAt = (run: Run): Page => pageAbove(positionOf(keyOfRun(run)))

/** The runs of a tree have their root's correlation, so either all of them match or none does. */
const sharesCorrelation = ({ correlation }: Run, filter: RunFilter): boolean =>
  CORRELATION_FIELDS.every((name) => filter[name] === undefined || filter[name] === correlation[name])

/** Asking the run saves an index of ids, which every run would pay for. If it does not answer, the Catalog scans. */
async function locate(platform: Platform, runId: string | undefined): Promise<Run | 'not_found' | undefined> {
  if (runId === undefined) return undefined
  try {
    return await runOf(platform, runId).summary({})
  } catch (error) {
    if (!(error instanceof Refusal)) throw error
    return isRefusal(error, 'not_found') ? 'not_found' : undefined
  }
}
