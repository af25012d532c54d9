import { quote, WorkflowContractError } from '../errors.ts'

/** What a node hands to `route.deliverWhenComplete`: the run's result, or word to go on. */
export type StepOutcome<Value = unknown> = { type: 'complete'; value: Value } | { type: 'continue' }

/** Every `[dotted path, type]` pair of a state. Below four levels, and below `unknown`, any path is accepted. */
export type Fields<Value, Prefix extends string = '', Depth extends 0[] = []> = unknown extends Value
  ? [`${Prefix}${string}`, unknown]
  : Value extends object
    ? Depth['length'] extends 4
      ? [`${Prefix}${string}`, unknown]
      : Value extends readonly (infer Item)[]
        ? Field<Item, `${Prefix}${number}`, Depth> | [`${Prefix}length`, number]
        : { [Key in keyof Value & string]: Field<Value[Key], `${Prefix}${Key}`, Depth> }[keyof Value & string]
    : never

type Field<Value, Path extends string, Depth extends 0[]> =
  [Path, Value | undefined] | Fields<Value, `${Path}.`, [...Depth, 0]>

/** The paths whose value, or whose completed outcome's value, can be a run's result. */
export type Deliverable<Pair, Result> = Pair extends [infer Path, infer Value]
  ? unknown extends Value
    ? { field: Path } | { outcome: Path }
    :
        | ([Value] extends [Result | undefined] ? { field: Path } : never)
        | ([Value] extends [StepOutcome<Result> | null | undefined] ? { outcome: Path } : never)
  : never

export function pathReader(path: string): (state: unknown) => unknown {
  const keys = path.split('.')
  return (state) => keys.reduce((value, key) => (value as Record<string, unknown> | null | undefined)?.[key], state)
}

export function requireDefined<Value>(value: Value, field: string): Exclude<Value, undefined> {
  if (value !== undefined) return value as Exclude<Value, undefined>
  throw new WorkflowContractError(
    'MISSING_VALUE',
    `The state's ${quote(field)} is undefined. Return it from this node or an earlier one.`,
  )
}

/** Returns a field that an earlier node should have set, or throws a `MISSING_VALUE` contract error. */
export function requireWorkflowValue<State, Key extends keyof State & string>(
  state: State,
  field: Key,
): Exclude<State[Key], undefined>
export function requireWorkflowValue(state: object, path: `${string}.${string}`): unknown
export function requireWorkflowValue(state: unknown, path: string): unknown {
  return requireDefined(pathReader(path)(state), path)
}
