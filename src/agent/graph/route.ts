import { pathReader, requireDefined, type StepOutcome } from './paths.ts'
import type { DeliverRoute, RouteBase } from './types.ts'

export interface RouteOptions {
  id?: string
  description?: string
}

export interface ConditionOptions extends RouteOptions {
  /** Default: `{nid}.{rid}`. */
  conditionId?: string
}

/** A path known only as `string`, as inside a helper of your own, is left unchecked. */
type Reads<Path extends string, Value = never> = string extends Path
  ? never
  : [Path, unknown extends Value ? never : Value]

type Delivers<Path extends string, Source> = DeliverRoute<unknown, string extends Path ? never : Source>

export interface ConditionalJump<Target extends string, Read> extends RouteBase<unknown> {
  when: (state: unknown) => boolean
  targetNodeId: Target
  /** For the compiler only: checked against the state of the workflow that takes this route. */
  '~reads'?: Read
}

function named(defaultId: string, { id = defaultId, description }: RouteOptions) {
  return description === undefined ? { id } : { id, description }
}

function conditional(defaultId: string, options: ConditionOptions, when: (state: unknown) => boolean) {
  return { ...named(defaultId, options), conditionId: options.conditionId ?? '{nid}.{rid}', when }
}

function jumpIf<Target extends string>(
  target: Target,
  path: string,
  holds: (value: unknown) => boolean,
  options: ConditionOptions = {},
  defaultId = `to-${target}`,
) {
  const read = pathReader(path)
  return { ...conditional(defaultId, options, (state) => holds(read(state))), targetNodeId: target }
}

/** Spelled so that `1`, `'1'` and `1n` give three ids. */
function spell(value: unknown): string {
  if (typeof value === 'string') return JSON.stringify(value)
  if (typeof value === 'bigint') return `${value}n`
  const literal = value === null || ['number', 'boolean', 'undefined'].includes(typeof value)
  return literal ? String(value) : typeof value
}

const isDefined = (value: unknown): boolean => value !== undefined

/** Always jumps. */
function to<const Target extends string>(target: Target, id = `to-${target}`): { id: string; targetNodeId: Target } {
  return { id, targetNodeId: target }
}

const helpers = {
  to,

  /** Jumps when the path is `=== value`. The default ids contain the value: give both ids for a private one. */
  toIfEqual<const Target extends string, const Path extends string, const Value>(
    target: Target,
    path: Path,
    value: Value,
    options?: ConditionOptions,
  ): NoInfer<ConditionalJump<Target, Reads<Path, Value>>> {
    return jumpIf(target, path, (found) => found === value, options, `to-${target}-if-${path}-is-${spell(value)}`)
  },

  /** Jumps when the two paths are `===`, as two missing paths are. */
  toIfEqualWith<const Target extends string, const PathA extends string, const PathB extends string>(
    target: Target,
    pathA: PathA,
    pathB: PathB,
    options: ConditionOptions = {},
  ): NoInfer<ConditionalJump<Target, Reads<PathA> | Reads<PathB>>> {
    const [readA, readB] = [pathReader(pathA), pathReader(pathB)]
    const when = (state: unknown) => readA(state) === readB(state)
    return { ...conditional(`to-${target}-if-${pathA}-equals-${pathB}`, options, when), targetNodeId: target }
  },

  /** Jumps when the path is not `undefined`. */
  toIfDefined<const Target extends string, const Path extends string>(
    target: Target,
    path: Path,
    options?: ConditionOptions,
  ): NoInfer<ConditionalJump<Target, Reads<Path>>> {
    return jumpIf(target, path, isDefined, options)
  },

  /** Jumps when the path `errorKey` (default `error`) is not `undefined`. */
  toIfError<const Target extends string, const Path extends string = 'error'>(
    target: Target,
    options: ConditionOptions & { errorKey?: Path } = {},
  ): NoInfer<ConditionalJump<Target, Reads<Path>>> {
    return jumpIf(target, options.errorKey ?? 'error', isDefined, options)
  },

  /** Jumps to the node called `name` when the field called `name` is truthy. */
  toIf<const Name extends string>(name: Name, options?: ConditionOptions): NoInfer<ConditionalJump<Name, Reads<Name>>> {
    return jumpIf(name, name, Boolean, options)
  },

  /** Jumps when the path is an array with at least one element. */
  toIfNotEmpty<const Target extends string, const Path extends string>(
    target: Target,
    path: Path,
    options?: ConditionOptions,
  ): NoInfer<ConditionalJump<Target, Reads<Path>>> {
    return jumpIf(target, path, (found) => Array.isArray(found) && found.length > 0, options)
  },

  /** Always ends the run with the field. `undefined` is a contract error. */
  deliver<const Path extends string>(
    field: Path,
    options: RouteOptions = {},
  ): NoInfer<Delivers<Path, { field: Path }>> {
    const read = pathReader(field)
    return delivery(named('complete', options), (state) => requireDefined(read(state), field))
  },

  /** Ends the run with the field unless it is `undefined`. */
  deliverIfReady<const Path extends string>(
    field: Path,
    options: ConditionOptions = {},
  ): NoInfer<Delivers<Path, { field: Path }>> {
    const read = pathReader(field)
    const ready = conditional('complete', options, (state) => isDefined(read(state)))
    return delivery(ready, read)
  },

  /** Ends the run with the `value` of the field's outcome once its `type` is `complete`. */
  deliverWhenComplete<const Path extends string>(
    field: Path,
    options: ConditionOptions = {},
  ): NoInfer<Delivers<Path, { outcome: Path }>> {
    const read = pathReader(field)
    const completed = (state: unknown) => (read(state) as StepOutcome | null | undefined)?.type === 'complete'
    return delivery(conditional('complete', options, completed), pathReader(`${field}.value`))
  },
}

function delivery(base: RouteBase<unknown>, complete: (state: unknown) => unknown): DeliverRoute<unknown, never> {
  return { ...base, complete } as DeliverRoute<unknown, never>
}

/** Each helper returns one plain route. `route(target)` always jumps. Paths are dotted, as in `groups.0.items`. */
export const route = Object.assign(<const Target extends string>(target: Target) => to(target), helpers)
