import type { Operator } from '../../definition/types.ts'

/** JSON that may be `readonly`, as a literal is. */
export type Data = null | boolean | number | string | readonly Data[] | { readonly [key: string]: Data | undefined }

export type Condition =
  | { readonly path: string; readonly op: Operator; readonly value?: Data }
  | { readonly all: readonly Condition[] }
  | { readonly any: readonly Condition[] }
  | { readonly not: Condition }

type Operands =
  | [op: 'exists']
  | [op: 'eq' | 'ne', value: Data]
  | [op: 'lt' | 'lte' | 'gt' | 'gte', value: number | string]
  | [op: 'in', values: readonly Data[]]
  | [op: 'matches', pattern: string]

/**
 * A test of the value at `path`, such as `when('steps.classify.output.kind', 'eq', 'bug')`. A missing path fails every
 * test, `ne` included. `exists` means present and not null; `matches` searches with an RE2 pattern.
 */
export function when<Path extends string>(
  path: Path,
  ...[op, value]: Operands
): { path: NoInfer<Path>; op: Operator; value?: Data } {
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
