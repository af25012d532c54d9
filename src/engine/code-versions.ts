/** Which steps of a run may be served by the code of a newer version of its definition. */
import { canonicalJson } from '../common/json.ts'
import type { Plan, Position } from './plan.ts'

/** By node id, the version whose code serves it. */
export type ServedBy = ReadonlyMap<string, number>

export function isWork({ node }: Position): boolean {
  return node.kind === undefined || node.kind === 'task' || node.kind === 'agent'
}

/** `newer` is in order of preference. */
export function servedBy(older: Plan, newer: { version: number; plan: Plan }[]): ServedBy {
  const served = new Map<string, number>()
  for (const step of older.positions()) {
    const code = isWork(step) && newer.find(({ plan }) => canServe(plan, step))
    if (code) served.set(step.node.id, code.version)
  }
  return served
}

function canServe(code: Plan, step: Position): boolean {
  const twin = code.find(step.node.id)
  if (!twin || !isWork(twin)) return false
  return code.work(twin.node.id).accepts_older_input === true || inputSource(twin) === inputSource(step)
}

/** An item's meaning depends on the array that it comes from, so that counts as part of the template. */
function inputSource({ node, container }: Position): string {
  const over = container?.kind === 'foreach' ? container.over : null
  const template = 'input' in node && node.input !== undefined ? node.input : over ? '${item}' : '${input}'
  const text = canonicalJson(template)
  return /\bitem\b/.test(text) ? `${text} ${over}` : text
}
