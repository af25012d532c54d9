/** For what only a bug of ours could leave missing. */
export function expected<Value>(value: Value | undefined, what: string): Value {
  if (value === undefined) throw new Error(`${what} is missing`)
  return value
}
