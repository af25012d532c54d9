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

/** Immutable values, written with the transition that puts them. */
export interface Values {
  /** How much `get` has had to parse so far, which is where a transition's time goes. */
  readonly parsedBytes: number
  /** `apart`: it will be read back with many like it, so it should not share a row with much else. */
  put<Value>(value: Value, apart?: boolean): Ref<Value>
  get<Value>(ref: Ref<Value>): Value
}

export function bytesOf(ref: Ref<unknown> | undefined): number {
  if (!ref) return 0
  return 'v' in ref ? JSON.stringify(ref.v).length : ref.bytes
}
