import { RenderError } from '../common/errors.ts'
import { type FieldPath, formatPlace } from '../common/field-path.ts'
import { suggest } from '../common/nearest.ts'

export const ANY = 'any'
export const TEXT = 'text'
/** A number or a boolean. */
export const SCALAR = 'scalar'
/** Nothing but null, like the output of a branch that is a sleep. */
export const NULL = 'null'

/** What is known of a value before any run exists. An array holds the shape of its items. */
export type Shape = typeof ANY | typeof TEXT | typeof SCALAR | typeof NULL | [Shape] | Members
export type Members = { [key: string]: Shape }

/** Gives the shape at a path, or throws a RenderError that says why nothing can be there. */
export type Reads = (path: FieldPath) => Shape

const texts = (names: string): Members => Object.fromEntries(names.split(' ').map((name) => [name, TEXT]))

export const mayBeArray = (shape: Shape): boolean => shape === ANY || Array.isArray(shape)
export const mayBeScalar = (shape: Shape): boolean => typeof shape === 'string'

export const RUN: Members = {
  ...texts('run_id root_run_id project definition_id scheduled_for'),
  definition_version: SCALAR,
  correlation: {
    ...texts('project run_id user_id session_id thread_id resource_id request_id'),
    ...texts('environment service_name service_version experiment_id release'),
  },
}
export const FAILED_RUN: Members = { ...RUN, ...texts('error error_code failed_step') }

/** The shape of a value that has any one of these. Where they differ in kind, nothing is known. */
export function unionOf(choices: Shape[]): Shape {
  const shapes = choices.filter((shape) => shape !== NULL)
  if (shapes.length <= 1) return shapes[0] ?? NULL
  if (shapes.every((shape) => shape === TEXT)) return TEXT
  if (shapes.every((shape) => shape === SCALAR)) return SCALAR
  if (shapes.every((shape) => Array.isArray(shape))) return [unionOf(shapes.map(([item]) => item))]
  if (!shapes.every((shape) => typeof shape === 'object' && !Array.isArray(shape))) return ANY
  const byKey = new Map<string, Shape[]>()
  for (const [key, shape] of shapes.flatMap((members) => Object.entries(members))) {
    const found = byKey.get(key)
    if (found) found.push(shape)
    else byKey.set(key, [shape])
  }
  return Object.fromEntries([...byKey].map(([key, found]) => [key, unionOf(found)]))
}

export function readsOf(roots: Members): Reads {
  return (path) => {
    let shape: Shape = roots
    for (const [depth, segment] of path.entries()) {
      if (shape === ANY) break
      const inner = shapeAt(shape, segment)
      if (!inner) throw cannotRead(path, whyAbsent(shape, path.slice(0, depth), String(segment)))
      shape = inner
    }
    return shape
  }
}

export function cannotRead(path: FieldPath, reason: string): RenderError {
  return new RenderError(`${formatPlace(path.slice(0, 20))} can never have a value: ${reason}`)
}

function shapeAt(shape: Exclude<Shape, typeof ANY>, segment: string | number): Shape | undefined {
  if (segment === 'length' && (shape === TEXT || Array.isArray(shape))) return SCALAR
  if (Array.isArray(shape)) return typeof segment === 'number' ? shape[0] : undefined
  return typeof shape === 'object' && typeof segment === 'string' && Object.hasOwn(shape, segment)
    ? shape[segment]
    : undefined
}

function whyAbsent(shape: Exclude<Shape, typeof ANY>, parent: FieldPath, name: string): string {
  const holder = formatPlace(parent)
  if (shape === NULL) return `${holder} is always null.`
  if (typeof shape === 'string') return `${holder} is a single value, with nothing inside.`
  if (Array.isArray(shape)) return `${holder} is an array. Read an item, as in ${holder}[0], or ${holder}.length.`
  const absence = holder ? `${holder} has no ${formatPlace([name])}` : 'no such root can be read here'
  return `${absence}. ${suggest(name, Object.keys(shape))}`
}
