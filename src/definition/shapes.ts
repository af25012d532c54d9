import { RenderError } from './errors.ts'
import { suggest } from './nearest.ts'
import { formatPlace, type Place } from './place.ts'
import type { WorkflowNode } from './types.ts'

export const ANY = 'any'
const SCALAR = 'scalar'

/** What is known of a value before any run exists. An array holds the shape of its items. */
export type Shape = typeof ANY | typeof SCALAR | [Shape] | Members
export type Members = { [key: string]: Shape }

/** Gives the shape at a path, or throws a RenderError that says why nothing can be there. */
export type Reads = (path: Place) => Shape

const scalars = (names: string): Members => Object.fromEntries(names.split(' ').map((name) => [name, SCALAR]))

export const RUN: Members = {
  ...scalars('run_id root_run_id project definition_id definition_version'),
  correlation: {
    ...scalars('project run_id user_id session_id thread_id resource_id request_id'),
    ...scalars('environment service_name service_version experiment_id release'),
  },
}
export const FOREACH_ROOTS: Members = { item: ANY, index: SCALAR }
export const LOOP_ROOTS: Members = { iter: scalars('index') }

/** What `steps.<id>` holds once the node has ended. */
export function shapeOfStep(node: WorkflowNode): Members {
  const ending: Members = { status: SCALAR, error: scalars('class message') }
  switch (node.kind) {
    case 'sleep':
    case 'sleep_until':
      return ending
    case 'wait_event':
      return { ...ending, output: ANY, event: SCALAR }
    case 'parallel': {
      const branches = Object.fromEntries(node.branches.map((branch) => [branch.id, shapeOfStep(branch)]))
      return { ...branches, ...ending, output: Object.fromEntries(node.branches.map(({ id }) => [id, ANY])) }
    }
    case 'foreach':
      return { ...ending, outputs: [ANY], output: [ANY], errors: [scalars('index class message')] }
    case 'loop':
      return { ...ending, outputs: [ANY], output: ANY }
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
  if (Array.isArray(shape)) return typeof segment === 'number' ? shape[0] : undefined
  return shape !== SCALAR && typeof segment === 'string' && Object.hasOwn(shape, segment) ? shape[segment] : undefined
}

function whyAbsent(shape: Exclude<Shape, typeof ANY>, parent: Place, name: string): string {
  const holder = formatPlace(parent)
  if (shape === SCALAR) return `${holder} is a single value, with nothing inside.`
  if (Array.isArray(shape)) return `${holder} is an array. Read an item, as in ${holder}[0].`
  const absence = holder ? `${holder} has no ${formatPlace([name])}` : 'no such root can be read here'
  return `${absence}. ${suggest(name, Object.keys(shape))}`
}
