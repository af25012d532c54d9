/** Naming, before a deploy of the engine's Worker, the live runs that its new code could not finish. It stores nothing. */
import { isWork, type Position } from '../../definition/plan.ts'
import type { ReleaseCheck } from '../../wire/operations.ts'
import { searchCatalog } from '../catalog/client.ts'
import { isOutOfCalls } from '../platform/call-limit.ts'
import type { Platform } from '../platform/ports.ts'
import { type Gap, type NextCode, ReleaseGaps } from './release-gaps.ts'
import { migrateCommand, RUNS_EXAMINED, RUNS_NAMED, stepsAhead } from './stranded.ts'

/** Of `RUNS_EXAMINED` each. The runs of old versions are the oldest, so one page would miss just those. */
const MAX_PAGES = 20

/** The stranded runs of one version. */
interface Group {
  id: string
  version: number
  code: Gap['code']
  steps: Set<Position>
  runIds: string[]
  count: number
}

export async function checkRelease(platform: Platform, next: NextCode): Promise<ReleaseCheck> {
  const gaps = await ReleaseGaps.of(platform, next)
  const query = { project: next.project, status: 'running', limit: RUNS_EXAMINED } as const
  const groups = new Map<Gap, Group>()
  let below: string | undefined
  for (let page = 0; page === 0 || (below !== undefined && page < MAX_PAGES); page++) {
    const found = await searchCatalog(platform, { ...query, below })
    below = found.below
    for (const { run } of found.rows) {
      if (isOutOfCalls(platform)) return { stranded: [...groups.values()].map(describe), has_more: true }
      const { definition_id: id, definition_version: version } = run
      const gap = await gaps.in(id, version)
      const ahead = stepsAhead(run, gap.steps)
      if (ahead.length === 0) continue
      const group = groups.get(gap) ?? { id, version, code: gap.code, steps: new Set(), runIds: [], count: 0 }
      groups.set(gap, group)
      for (const step of ahead) group.steps.add(step)
      if (group.count++ < RUNS_NAMED) group.runIds.push(run.run_id)
    }
  }
  return { stranded: [...groups.values()].map(describe), has_more: below !== undefined }
}

function describe({ id, version, code, steps, runIds, count }: Group): ReleaseCheck['stranded'][number] {
  const inOrder = [...steps].sort((a, b) => a.serial - b.serial)
  const idsOf = (some: Position[]): string[] => some.map(({ node }) => node.id)
  const own = idsOf(inOrder.filter(isWork)).join(', ')
  const children = new Set(inOrder.flatMap(({ node }) => (node.kind === 'subworkflow' ? node.definition : [])))
  const message = [
    `${count} live ${count === 1 ? 'run' : 'runs'} of ${id} v${version} would be stranded.`,
    own && adviceFor(code, id, own),
    children.size > 0 &&
      `The new code cannot serve children that are still to start, of ${[...children].join(', ')}. Keep the old workflow object of each in \`workflows\` until then.`,
    code !== 'none' &&
      `Or deploy with --force, and then move the runs to the new code's version: ${migrateCommand(id, version)}`,
  ]
    .filter(Boolean)
    .join(' ')
  const step_ids = idsOf(inOrder)
  return { definition_id: id, runs: { version, step_ids, run_ids: runIds, has_more: count > RUNS_NAMED, message } }
}

function adviceFor(code: Gap['code'], id: string, steps: string): string {
  if (code === 'none') return `The new code has no workflow ${id}. Keep it in \`workflows\` until its runs have ended.`
  if (code === 'older') {
    return 'The new code is an older version, and code never serves a newer one. Let those runs end or cancel them, or undo your change in a new version that keeps their steps.'
  }
  return `The new code lacks ${steps}, gives it another input or makes it at_most_once. Keep the old workflow object in \`workflows\` beside the new one until its runs have ended, or keep each such step and set acceptsOlderInput on it.`
}
