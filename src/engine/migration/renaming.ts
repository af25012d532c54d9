import { Refusal } from '../../common/errors.ts'
import { describeValue } from '../../common/json.ts'
import { suggest } from '../../common/nearest.ts'
import { type Plan, ROOT } from '../../definition/plan.ts'
import type { RunRecords } from '../state/run-records.ts'

/** The run's `renames` once it is on `plan`. An id means one node for good, or a message in flight could reach another. */
export function renamesAfter(
  run: RunRecords,
  plan: Plan,
  version: number,
  rename: Record<string, string>,
): string[][] | undefined {
  const byId = new Map((run.spec.renames ?? []).map((ids) => [ids.at(-1) ?? ROOT, ids]))
  const taken = new Set<string>()
  for (const [before, after] of Object.entries(rename)) {
    checkHas(plan, version, after)
    // One request may cover runs of several versions, some of which have the new id already.
    if (!run.plan.find(before) && run.plan.find(after)) continue
    checkHas(run.plan, run.spec.version, before)
    if (before === after) continue
    if (taken.has(after)) throw refusal(`two steps are given the id ${after}.`)
    if (run.plan.find(after)) throw reused(run, after, `${before} cannot take it`)
    taken.add(after)
    byId.set(before, [...(byId.get(before) ?? [before]), after])
  }
  const renames = [...byId.values()].filter((ids) => plan.find(ids.at(-1) ?? ROOT))
  for (const ids of renames) {
    const other = ids.find((id) => id !== ids.at(-1) && plan.find(id))
    if (other !== undefined) throw reused(run, other, `version ${version} cannot give it to any step but ${ids.at(-1)}`)
  }
  return renames.length > 0 ? renames : undefined
}

const refusal = (complaint: string): Refusal => new Refusal('bad_request', `rename: ${complaint}`, { field: 'rename' })

function checkHas(plan: Plan, version: number, id: string): void {
  if (id !== ROOT && plan.find(id)) return
  const ids = plan.positions().map(({ node }) => node.id)
  throw refusal(`version ${version} has no step ${describeValue(id)}. ${suggest(id, ids)}`.trim())
}

function reused({ spec }: RunRecords, id: string, consequence: string): Refusal {
  const message = `Run ${spec.id} has used the id ${id} for a step, so ${consequence}.`
  return new Refusal('conflict', message, { step_keys: [id] })
}
