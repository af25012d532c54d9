/**
 * The `state` that results merge into. Storing all of it with each result would make a run's size grow with the square
 * of its steps, so only the keys set since the last whole copy are stored, until those have cost as much as a new copy.
 */
import { jsonBytes } from '../common/json.ts'
import type { JsonObject } from '../common/json-types.ts'
import type { SharedState } from './state/types/run.ts'
import type { Values } from './state/values.ts'

export function readState(values: Values, state: SharedState | undefined): JsonObject {
  return { ...(state && values.get(state.whole)), ...(state?.since && values.get(state.since)) }
}

/** `bytes` is the size of the merged state. */
export function mergeState(
  values: Values,
  state: SharedState | undefined,
  patch: JsonObject,
  bytes: number,
): SharedState {
  const since = { ...(state?.since && values.get(state.since)), ...patch }
  const spent = (state?.spent ?? 0) + jsonBytes(since)
  if (state && spent < bytes) return { whole: state.whole, since: values.put(since), spent, bytes }
  return { whole: values.put({ ...readState(values, state), ...patch }), spent: 0, bytes }
}
