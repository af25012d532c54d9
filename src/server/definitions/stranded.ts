/** Telling whoever publishes which live runs the code that they publish cannot serve. */
import { servedBy } from '../../definition/code-versions.ts'
import { isWork, Plan } from '../../definition/plan.ts'
import type { PublishedDefinition, Run, StoredDefinition, StrandedRuns } from '../../wire/runs.ts'
import { searchCatalog } from '../catalog/client.ts'
import { mapInParallel } from '../platform/parallel.ts'
import type { Platform } from '../platform/ports.ts'

const RUNS_EXAMINED = 5_000
const RUNS_NAMED = 20

/** Versions that are published together count as one worker's code. The newest of each definition gets the warning. */
export function withStranded(
  platform: Platform,
  project: string,
  published: PublishedDefinition[],
  resolve: (id: string, version: number) => Promise<StoredDefinition>,
): Promise<PublishedDefinition[]> {
  // One search serves a worker's many definitions. It is only advice, so a Catalog that is down refuses nothing.
  const ids = new Set(published.map(({ id }) => id))
  const query = {
    project,
    status: 'running',
    definition_id: ids.size === 1 ? published[0]?.id : undefined,
    limit: RUNS_EXAMINED,
  } as const
  const search = searchCatalog(platform, query).catch(() => undefined)
  return mapInParallel(published, async (definition) => {
    const { id, version } = definition
    const code = published.flatMap((other) => (other.id === id ? [other.version] : [])).sort((a, b) => b - a)
    const found = await search
    const runs = (found?.rows ?? []).flatMap(({ run }) =>
      run.definition_id === id && !code.includes(run.definition_version) ? [run] : [],
    )
    if (version !== code[0] || runs.length === 0) return definition
    const planOf = async (wanted: number): Promise<Plan> => new Plan((await resolve(id, wanted)).body)
    const stranded = await findStranded(runs, code, planOf, found?.below !== undefined).catch(() => [])
    return stranded.length > 0 ? { ...definition, stranded } : definition
  })
}

async function findStranded(
  runs: Run[],
  code: number[],
  planOf: (version: number) => Promise<Plan>,
  hasMoreRuns: boolean,
): Promise<StrandedRuns[]> {
  const stranded: StrandedRuns[] = []
  const codePlans = await mapInParallel(code, async (version) => ({ version, plan: await planOf(version) }))
  for (const version of new Set(runs.map((run) => run.definition_version))) {
    const plan = await planOf(version)
    const newer = codePlans.filter((own) => own.version > version)
    const served = servedBy(plan, newer)
    const unserved = plan.positions().filter((step) => isWork(step) && !served.has(step.node.id))
    // A compensation can be needed wherever the cursor is. So can `on_failure`, whose `top` is past every step.
    const ahead = ({ cursor }: Run) =>
      unserved.filter(({ top, isCompensation }) => isCompensation || top >= cursor.index)
    const stuck = runs.filter((run) => run.definition_version === version && ahead(run).length > 0)
    if (!stuck[0]) continue
    const furthestBack = stuck.reduce((a, b) => (b.cursor.index < a.cursor.index ? b : a))
    const step_ids = ahead(furthestBack).map(({ node }) => node.id)
    const run_ids = stuck.slice(0, RUNS_NAMED).map(({ run_id }) => run_id)
    const cause =
      newer.length > 0
        ? `version ${code[0]} lacks ${step_ids.join(', ')} or gives it another input. Keep a worker with version ${version} until they end, or keep each such step and set accepts_older_input on it`
        : `this code, at version ${code[0]}, is older. Keep a worker with version ${version} until they end, or cancel them`
    const count = `${hasMoreRuns ? 'At least ' : ''}${stuck.length} live ${stuck.length === 1 ? 'run' : 'runs'}`
    const message = `${count} of version ${version} of ${stuck[0].definition_id}, such as ${run_ids[0]}, cannot be served: ${cause}.`
    stranded.push({ version, step_ids, run_ids, has_more: hasMoreRuns || stuck.length > RUNS_NAMED, message })
  }
  return stranded
}
