import { RenderError } from '../common/errors.ts'
import { formatPlace, type Place } from '../common/field-path.ts'
import { suggest } from '../common/nearest.ts'
import type { WorkflowNode } from './types.ts'

export const ANY = 'any'
const TEXT = 'text'
/** A number or a boolean. */
const SCALAR = 'scalar'

/** What is known of a value before any run exists. An array holds the shape of its items. */
export type Shape = typeof ANY | typeof TEXT | typeof SCALAR | [Shape] | Members
export type Members = { [key: string]: Shape }

/** Gives the shape at a path, or throws a RenderError that says why nothing can be there. */
export type Reads = (path: Place) => Shape

const texts = (names: string): Members => Object.fromEntries(names.split(' ').map((name) => [name, TEXT]))

export const mayBeArray = (shape: Shape): boolean => shape === ANY || Array.isArray(shape)
export const mayBeScalar = (shape: Shape): boolean => typeof shape === 'string'

const ERROR: Members = { ...texts('class message'), details: ANY }
const MEMBER_RESULTS: Members = { outputs: [ANY], errors: [{ index: SCALAR, ...ERROR }] }

export const RUN: Members = {
  ...texts('run_id root_run_id project definition_id scheduled_for'),
  definition_version: SCALAR,
  correlation: {
    ...texts('project run_id user_id session_id thread_id resource_id request_id'),
    ...texts('environment service_name service_version experiment_id release'),
  },
}
export const FOREACH_ROOTS: Members = { item: ANY, index: SCALAR }
export const LOOP_ROOTS: Members = { iter: { index: SCALAR } }

/** What `steps.<id>` holds once the node has ended. */
export function shapeOfStep(node: WorkflowNode): Members {
  const ending: Members = { status: TEXT, error: ERROR }
  switch (node.kind) {
    case 'sleep':
    case 'sleep_until':
      return ending
    case 'wait_event':
      return { ...ending, output: ANY, event: TEXT }
    case 'parallel': {
      const branches = Object.fromEntries(node.branches.map((branch) => [branch.id, shapeOfStep(branch)]))
      return { ...branches, ...ending, output: Object.fromEntries(node.branches.map(({ id }) => [id, ANY])) }
    }
    case 'foreach':
      return { ...ending, ...MEMBER_RESULTS, output: [ANY] }
    case 'loop':
      return { ...ending, ...MEMBER_RESULTS, output: ANY, exhausted: SCALAR }
    default:
      return { ...ending, output: ANY }
  }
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

export function cannotRead(path: Place, reason: string): RenderError {
  return new RenderError(`${formatPlace(path.slice(0, 20))} can never have a value: ${reason}`)
}

function shapeAt(shape: Exclude<Shape, typeof ANY>, segment: string | number): Shape | undefined {
  if (segment === 'length' && (shape === TEXT || Array.isArray(shape))) return SCALAR
  if (Array.isArray(shape)) return typeof segment === 'number' ? shape[0] : undefined
  return typeof shape === 'object' && typeof segment === 'string' && Object.hasOwn(shape, segment)
    ? shape[segment]
    : undefined
}

function whyAbsent(shape: Exclude<Shape, typeof ANY>, parent: Place, name: string): string {
  const holder = formatPlace(parent)
  if (typeof shape === 'string') return `${holder} is a single value, with nothing inside.`
  if (Array.isArray(shape)) return `${holder} is an array. Read an item, as in ${holder}[0], or ${holder}.length.`
  const absence = holder ? `${holder} has no ${formatPlace([name])}` : 'no such root can be read here'
  return `${absence}. ${suggest(name, Object.keys(shape))}`
}
