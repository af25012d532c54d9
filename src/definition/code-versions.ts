/** Which steps of a run may be served by the code of a newer version of its definition. */

import { canonicalJson, isObject } from '../common/json.ts'
import type { Json } from '../common/json-types.ts'
import { isWork, type Plan, type Position } from './plan.ts'

/** By node id, the version whose code serves it, or `undefined` if that is the run's own. */
export type ServedBy = ReadonlyMap<string, number | undefined>

/** `newer` is in order of preference. */
export function servedBy(older: Plan, newer: { version: number; plan: Plan }[]): ServedBy {
  const served = new Map<string, number>()
  const promised = new Set(promisesOf(older.body.input_schema))
  const candidates = newer.map((code) => ({
    ...code,
    needsMore: promisesOf(code.plan.body.input_schema).some((promise) => !promised.has(promise)),
  }))
  for (const position of older.positions()) {
    const code = isWork(position) && candidates.find(({ plan, needsMore }) => canServe(plan, needsMore, position))
    if (code) served.set(position.node.id, code.version)
  }
  return served
}

/** `needsMore`: the code's schema promises it fields that the older run's input may lack. */
function canServe(code: Plan, needsMore: boolean, older: Position): boolean {
  const newer = code.find(older.node.id)
  if (!newer || !isWork(newer)) return false
  const { accepts_older_input, effect } = code.work(newer.node.id)
  if (accepts_older_input) return true
  // The older run may repeat a body that was written to run once.
  if (effect === 'at_most_once' && !('effect' in older.node && older.node.effect === effect)) return false
  const source = inputSource(newer)
  return source === inputSource(older) && !(needsMore && /\binput\b/.test(source))
}

/** Each required field and each default of a schema, with its place. */
function promisesOf(schema: Json | undefined, place = ''): string[] {
  if (Array.isArray(schema)) return schema.flatMap((part) => promisesOf(part, place))
  if (!isObject(schema)) return []
  return Object.entries(schema).flatMap(([keyword, value]) => {
    if (keyword === 'required' && Array.isArray(value)) return value.map((name) => `${place} requires ${name}`)
    return keyword === 'default' ? [`${place} has a default`] : promisesOf(value, `${place}/${keyword}`)
  })
}

/** An item's meaning depends on the array that it comes from, so that counts as part of the template. */
function inputSource({ node, iterations }: Position): string {
  const arrays = iterations.flatMap((around) => (around.node.kind === 'foreach' ? [around.node.over] : []))
  const template = 'input' in node && node.input !== undefined ? node.input : arrays.length > 0 ? '${item}' : '${input}'
  const text = canonicalJson(template)
  return /\bitems?\b/.test(text) ? `${text} ${arrays}` : text
}
