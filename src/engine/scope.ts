/** What templates and guards read. Everything is lazy: a path loads only the values that it passes through. */

import type { Json, JsonObject } from '../common/json-types.ts'
import { readPath } from '../definition/path.ts'
import { render } from '../definition/template.ts'
import type { ContainerNode, ForeachNode, Scope, Template } from '../definition/types.ts'
import type { StepError } from '../wire/steps.ts'
import { isContainer } from './plan.ts'
import type { RunState } from './state/run-state.ts'
import type { MemberOutcome, Outcome, Place, Step } from './state/types.ts'

const CONTAINERS_REMEMBERED = 2

/** The scope once the first `visible` top-level nodes have ended. */
export function scopeAfter(run: RunState, visible: number, own?: { id: string; outcome: Outcome }): JsonObject {
  const { spec, plan } = run
  const readStep = (id: string): Json | undefined => {
    if (id === own?.id) return viewOutcome(run, own.outcome)
    const step = run.steps.get(id)
    return step && plan.position(id).top < visible ? viewStep(run, id, step) : undefined
  }
  return {
    get input() {
      return spec.input ? run.values.get(spec.input) : null
    },
    get steps() {
      return lazy({}, readStep, () => plan.body.steps.slice(0, visible).map((node) => node.id))
    },
    get run() {
      return {
        run_id: spec.id,
        root_run_id: spec.root.id,
        project: spec.project,
        definition_id: spec.definitionId,
        definition_version: spec.version,
        correlation: { ...spec.correlation, project: spec.project, run_id: spec.id },
        ...(spec.scheduledFor && { scheduled_for: spec.scheduledFor }),
      }
    },
  }
}

export function scopeAt(run: RunState, place: Place): Scope {
  const { node, top, container, undoes } = run.plan.position(place.node)
  const scope = scopeAfter(run, top, place.own && { id: (undoes ?? node).id, outcome: place.own })
  const index = place.index ?? 0
  if (container?.kind === 'loop') scope.iter = { index }
  if (container?.kind === 'foreach') {
    scope.index = index
    scope.item = (itemsOf(run, container) as Json[])[index] ?? null
  }
  return scope
}

/** A step's input. It reads nothing that can still change, so it is rendered when needed and never stored. */
export function inputAt(run: RunState, place: Place): Json {
  const { node, container } = run.plan.position(place.node)
  const template: Template | undefined = 'input' in node ? node.input : undefined
  if (template !== undefined) return render(template, scopeAt(run, place))
  return scopeAt(run, place)[container?.kind === 'foreach' ? 'item' : 'input'] ?? null
}

export function itemsOf(run: RunState, node: ForeachNode): Json | undefined {
  if (run.memo.items?.node === node.id) return run.memo.items.items
  const items = readPath(scopeAfter(run, run.plan.position(node.id).top), node.over)
  if (Array.isArray(items)) run.memo.items = { node: node.id, items }
  return items
}

/** An ended container's members by index. One that was never opened leaves a hole. */
export function membersByIndex(run: RunState, containerId: string): (MemberOutcome | undefined)[] {
  run.memo.members ??= new Map()
  const known = run.memo.members.get(containerId)
  if (known) return known
  const members = new Array<MemberOutcome>(run.steps.get(containerId)?.members?.opened ?? 0)
  for (const member of run.members(containerId)) members[member.index] = member
  if (run.memo.members.size >= CONTAINERS_REMEMBERED) run.memo.members.clear()
  run.memo.members.set(containerId, members)
  return members
}

function viewStep(run: RunState, id: string, step: Step): JsonObject {
  const { node } = run.plan.position(id)
  if (!isContainer(node) || !step.members) return viewOutcome(run, step)
  const fields = { ...outcomeFields(run, step), ...containerFields(run, node) }
  if (node.kind === 'loop') fields.exhausted = () => step.exhausted ?? false
  return lazyFields(fields)
}

function viewOutcome(run: RunState, outcome: Omit<Step, 'startedAt'>): JsonObject {
  return lazyFields(outcomeFields(run, outcome))
}

type Fields = Record<string, () => Json>

function outcomeFields({ values }: RunState, { status, output, error, event }: Omit<Step, 'startedAt'>): Fields {
  const fields: Fields = { status: () => status }
  if (output) fields.output = () => values.get(output)
  if (error) fields.error = () => viewError(values.get(error))
  if (event !== undefined) fields.event = () => event
  return fields
}

function containerFields(run: RunState, node: ContainerNode): Fields {
  const members = (): (MemberOutcome | undefined)[] => membersByIndex(run, node.id)
  const outputAt = (index: number): Json => {
    const output = members()[index]?.output
    return output ? run.values.get(output) : null
  }
  if (node.kind === 'parallel') {
    const byBranch = (read: (index: number) => Json): Fields =>
      Object.fromEntries(node.branches.map((branch, index) => [branch.id, () => read(index)]))
    const branches = byBranch((index) => viewOutcome(run, members()[index] ?? { status: 'skipped' }))
    return { ...branches, output: () => lazyFields(byBranch(outputAt)) }
  }
  const outputs = (): Json => lazyArray(members().length, outputAt)
  const errors = (): Json => {
    const failed = members().filter((member) => member?.error !== undefined)
    return lazyArray(failed.length, (position) => {
      const member = failed[position]
      return member?.error ? viewError(run.values.get(member.error), { index: member.index }) : null
    })
  }
  return { outputs, errors, output: node.kind === 'loop' ? () => outputAt(members().length - 1) : outputs }
}

/** `details` often holds a stack, so only a path that names it reads it: it does not travel with the whole error. */
function viewError(
  { details, ...error }: Pick<StepError, 'class' | 'message' | 'details'>,
  more?: JsonObject,
): JsonObject {
  const view = { ...more, ...error }
  return details === undefined ? view : Object.defineProperty(view, 'details', { value: details })
}

function lazyFields(fields: Fields): JsonObject {
  const object: JsonObject = {}
  for (const [name, get] of Object.entries(fields)) Object.defineProperty(object, name, { get, enumerable: true })
  return object
}

function lazyArray(length: number, read: (index: number) => Json): Json[] {
  const readKey = (key: string): Json | undefined => {
    const index = Number(key)
    return Number.isInteger(index) && index >= 0 && index < length && String(index) === key ? read(index) : undefined
  }
  return lazy(new Array<Json>(length), readKey, () => Array.from({ length }, (_, index) => String(index)))
}

/** `target` with further own properties that `read` supplies on demand. */
function lazy<Target extends object>(
  target: Target,
  read: (key: string) => Json | undefined,
  keys: () => string[],
): Target {
  const own = (key: string | symbol): Json | undefined => (typeof key === 'string' ? read(key) : undefined)
  return new Proxy(target, {
    get(_, key) {
      const value = own(key)
      return value === undefined ? Reflect.get(target, key) : value
    },
    has: (_, key) => own(key) !== undefined || Reflect.has(target, key),
    ownKeys: () => [...keys(), ...Reflect.ownKeys(target)],
    getOwnPropertyDescriptor(_, key) {
      const value = own(key)
      if (value === undefined) return Reflect.getOwnPropertyDescriptor(target, key)
      return { value, enumerable: true, configurable: true, writable: true }
    },
  })
}
