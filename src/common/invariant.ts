/** For what only a bug of ours could leave missing. */
export function expected<Value>(value: Value | undefined, what: string): Value {
  if (value === undefined) throw new Error(`${what} is missing`)
  return value
}

/** For what only a bug of ours could make false. */
export function invariant(holds: boolean, what: string): asserts holds {
  if (!holds) throw new Error(`it must hold that ${what}`)
}
