import type { Operator } from '../../definition/types.ts'

/** JSON that may be `readonly`, as a literal is. */
export type Data = null | boolean | number | string | readonly Data[] | { readonly [key: string]: Data | undefined }

export type Condition =
  | { readonly path: string; readonly op: Operator; readonly value?: Data }
  | { readonly all: readonly Condition[] }
  | { readonly any: readonly Condition[] }
  | { readonly not: Condition }

/** A lone `${path}`, which stands for that path's value. */
export type Reference = `\${${string}}`

interface Operands {
  eq: Data
  ne: Data
  lt: number | string
  lte: number | string
  gt: number | string
  gte: number | string
  in: readonly Data[] | Reference
  matches: string
}

/**
 * A test of the value at `path`, such as `when('steps.classify.output.kind', 'eq', 'bug')` or
 * `when('input.amount', 'gt', '${input.limit}')`. A missing path fails every test, `ne` included. `exists` means present
 * and not null; `matches` searches with an RE2 pattern.
 */
export function when<Path extends string>(path: Path, op: 'exists'): { path: NoInfer<Path>; op: Operator }
export function when<Path extends string, Op extends keyof Operands, const Value extends Operands[Op]>(
  path: Path,
  op: Op,
  value: Value,
): { path: NoInfer<Path>; op: Operator; value: NoInfer<Value> }
export function when(path: string, op: Operator, value?: Data): Condition {
  return value === undefined ? { path, op } : { path, op, value }
}

export function all<const Parts extends [Condition, ...Condition[]] | Condition[]>(...parts: Parts): { all: Parts } {
  return { all: parts }
}

export function any<const Parts extends [Condition, ...Condition[]] | Condition[]>(...parts: Parts): { any: Parts } {
  return { any: parts }
}

export function not<const Part extends Condition>(part: Part): { not: Part } {
  return { not: part }
}
