/** Telling whoever publishes which runs, live or to come, the code that they publish cannot serve. */
import { servedBy } from '../../definition/code-versions.ts'
import { isWork, Plan, type Position } from '../../definition/plan.ts'
import type { PublishedDefinition, Run, StoredDefinition, StrandedRuns } from '../../wire/runs.ts'
import { searchCatalog } from '../catalog/client.ts'
import { mapInParallel } from '../platform/parallel.ts'
import type { Platform } from '../platform/ports.ts'

export const RUNS_EXAMINED = 5_000
export const RUNS_NAMED = 20

export interface JustPublished extends PublishedDefinition {
  /** The version that new runs get. A Registry on older code does not say. */
  current?: number
}

export interface VersionPlan {
  version: number
  plan: Plan
}

/** The steps of a version that none of the code can serve. `code` has the newest first. */
export function unservedSteps({ version, plan }: VersionPlan, code: VersionPlan[]): Position[] {
  if (code.some((own) => own.version === version)) return []
  const served = servedBy(
    plan,
    code.filter((own) => own.version > version),
  )
  return plan.positions().filter((step) => isWork(step) && !served.has(step.node.id))
}

/** A compensation can be needed wherever the cursor is. So can `on_failure`, whose `top` is past every step. */
export function stepsAhead({ cursor }: Run, steps: Position[]): Position[] {
  return steps.filter(({ top, isCompensation }) => isCompensation || top >= cursor.index)
}

export const migrateCommand = (id: string, fromVersion: number): string =>
  `stepward migrate --all --definition ${id} --from-version ${fromVersion}`

/** Versions that are published together count as one worker's code. The newest of each definition gets the warning. */
export function withStranded(
  platform: Platform,
  project: string,
  published: JustPublished[],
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
  return mapInParallel(published, async ({ current: _, ...definition }) => {
    const { id, version } = definition
    const together = published.filter((other) => other.id === id)
    const code = together.map((other) => other.version).sort((a, b) => b - a)
    // Publishing only ever raises it.
    const current = Math.max(...together.map((other) => other.current ?? 0)) || version
    const found = await search
    const runs = (found?.rows ?? []).flatMap(({ run }) =>
      run.definition_id === id && !code.includes(run.definition_version) ? [run] : [],
    )
    if (version !== code[0] || (runs.length === 0 && code.includes(current))) return definition
    const planOf = async (wanted: number): Promise<Plan> => new Plan((await resolve(id, wanted)).body)
    const stranded = await findStranded({ id, code, current }, runs, planOf, found?.below !== undefined).catch(() => [])
    return stranded.length > 0 ? { ...definition, stranded } : definition
  })
}

async function findStranded(
  { id, code, current }: { id: string; code: number[]; current: number },
  runs: Run[],
  planOf: (version: number) => Promise<Plan>,
  hasMoreRuns: boolean,
): Promise<StrandedRuns[]> {
  const stranded: StrandedRuns[] = []
  const codePlans = await mapInParallel(code, async (version) => ({ version, plan: await planOf(version) }))
  for (const version of new Set([current, ...runs.map((run) => run.definition_version)])) {
    if (code.includes(version)) continue
    const unserved = unservedSteps({ version, plan: await planOf(version) }, codePlans)
    const ahead = (run: Run): Position[] => stepsAhead(run, unserved)
    const stuck = runs.filter((run) => run.definition_version === version && ahead(run).length > 0)
    const strandsNewRuns = version === current && unserved.length > 0
    if (stuck.length === 0 && !strandsNewRuns) continue
    const steps = strandsNewRuns ? unserved : ahead(stuck.reduce((a, b) => (b.cursor.index < a.cursor.index ? b : a)))
    const step_ids = steps.map(({ node }) => node.id)
    const run_ids = stuck.slice(0, RUNS_NAMED).map(({ run_id }) => run_id)
    const [cause, otherFix] = code.some((own) => own > version)
      ? [
          `version ${code[0]} lacks ${step_ids.join(', ')}, gives it another input or makes it at_most_once`,
          'keep each such step and set accepts_older_input on it',
        ]
      : [`this code, at version ${code[0]}, is older`, 'cancel them']
    const count = `${hasMoreRuns ? 'At least ' : ''}${stuck.length} live ${stuck.length === 1 ? 'run' : 'runs'}`
    const message = [
      stuck.length > 0 &&
        `${count} of version ${version} of ${id}, such as ${run_ids[0]}, cannot be served: ${cause}. Keep a worker with version ${version} until they end, or ${otherFix}. Or move them to this code's version: ${migrateCommand(id, version)} --version ${code[0]}`,
      strandsNewRuns &&
        `New starts and schedule ticks of ${id} get version ${version}, which cannot be served: ${cause}. To give them this code's version, run: stepward rollback ${id} ${code[0]}`,
    ]
      .filter(Boolean)
      .join('. ')
    stranded.push({ version, step_ids, run_ids, has_more: hasMoreRuns || stuck.length > RUNS_NAMED, message })
  }
  return stranded
}
