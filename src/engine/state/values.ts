/** Where a stored value lies. Only the store that made it can read it. */
export interface Location {
  row: number
  /** A line of that row, or how many rows from it on. */
  line?: number
  rows?: number
  bytes: number
}

/** A small value itself, or the place of a large one. State holds these so that it stays small. */
export type Ref<Value> = { v: Value } | Location

/** Values, written with the transition that puts them. */
export interface Values {
  /** How much work `get` has done so far, in bytes. A transition that has caused too much leaves the rest to the next. */
  readonly parsedBytes: number
  put<Value>(value: Value): Ref<Value>
  get<Value>(ref: Ref<Value>): Value
  /** For a value that is saved over and over. It takes the place of `old`, which nothing may refer to any more. */
  replace<Value>(old: Ref<Value> | undefined, value: Value): Ref<Value>
  /** Gives up the place of a value that `replace` put. */
  discard(ref: Ref<unknown> | undefined): void
}

export function bytesOf(ref: Ref<unknown> | undefined): number {
  if (!ref) return 0
  return 'v' in ref ? JSON.stringify(ref.v).length : ref.bytes
}

export function load<Value>(values: Values, ref: Ref<Value> | undefined): Value | undefined {
  return ref && values.get(ref)
}
