/** Which results a retry of the failed items may change, and so whether a path reads one. */
import type { FieldPath } from '../../common/field-path.ts'
import { isObject } from '../../common/json.ts'
import { loneReference } from '../../definition/parse-template.ts'
import { parsePath } from '../../definition/path.ts'
import { memberOf, parentOf, type Step, stepAt } from '../../definition/plan.ts'
import type { ForeachNode, LoopNode, SequenceNode, Template } from '../../definition/types.ts'
import type { RunState } from '../context.ts'
import { containersAround } from '../ending/undo-list.ts'
import { earlierIds, hasEnded, type Moment } from '../scope.ts'
import { stateOf } from '../state/lookup.ts'
import { pathsOfGuard, pathsOfTemplate } from './reads.ts'

export class Changes {
  /** The steps in whose results some part may change, and the containers around them. */
  readonly #partly = new Set<string>()
  readonly #wholly = new Set<string>()
  readonly #mayEndElsewhere = new Map<string, boolean>()
  readonly #run: RunState

  constructor(run: RunState) {
    this.#run = run
  }

  add(step: Step, extent: 'partly' | 'wholly'): void {
    if (extent === 'wholly') this.#wholly.add(step.key)
    for (let at: Step | undefined = step; at && !this.#partly.has(at.key); at = parentOf(at)) this.#partly.add(at.key)
  }

  has({ key }: Step): boolean {
    return this.#partly.has(key)
  }

  areRead(reader: Step, paths: FieldPath[], moment: Moment = 'before'): boolean {
    return paths.some((path) => this.#isRead(reader, path, moment))
  }

  #isRead(reader: Step, [root, ...path]: FieldPath, moment: Moment): boolean {
    const [name, ...rest] = path
    if (root === 'steps') {
      const ids = name === undefined ? earlierIds(reader.position, moment) : [String(name)]
      return ids.some((id) => this.#isStepRead(reader, id, rest, moment))
    }
    if (root !== 'item' && root !== 'items') return false
    const around = reader.position.iterations.filter(({ node }) => node.kind === 'foreach')
    const named = root === 'item' ? around.slice(-1) : around.filter(({ node }) => (name ?? node.id) === node.id)
    return named.some((position) => {
      const foreach = stepAt(position, reader.indices) as Step<ForeachNode>
      const item = [...parsePath(foreach.node.over), reader.indices[position.iterations.length] ?? 0]
      return this.#isRead(foreach, [...item, ...(root === 'item' ? path : rest)], 'before')
    })
  }

  #isStepRead(reader: Step, id: string, path: FieldPath, moment: Moment): boolean {
    const target = this.#run.plan.find(id)
    if (!target) return false
    const indices = reader.indices.slice(0, target.iterations.length)
    if (hasEnded(target, reader.position, moment)) return this.#changes(stepAt(target, indices), path)
    const round = indices.pop()
    if (!round) return false
    const step = stepAt(target, [...indices, round - 1])
    const inThatRound = containersAround(step).filter((container) => container.indices.length === step.indices.length)
    return inThatRound.some(({ key }) => this.#wholly.has(key)) || this.#changes(step, path)
  }

  /** Follows the path into a container, so that what reads one branch or item is not repeated for another's sake. */
  #changes(step: Step, path: FieldPath): boolean {
    if (!this.has(step)) return false
    const state = stateOf(this.#run, step)
    if (this.#wholly.has(step.key) || !state?.progress) return true
    const { node } = step
    const { opened, last } = state.progress
    const [field, part, ...rest] = path
    const inOutput = (index: number, inner: FieldPath) => this.#changes(memberOf(step, index), ['output', ...inner])
    if (node.kind === 'parallel') {
      const branch = node.branches.findIndex(({ id }) => id === (field === 'output' ? part : field))
      if (branch < 0 || state.progress.halted) return true
      return field === 'output' ? inOutput(branch, rest) : this.#changes(memberOf(step, branch), path.slice(1))
    }
    if (state.progress.halted || (node.kind === 'loop' && this.#endsElsewhere(step as Step<LoopNode>, opened)))
      return true
    if (field === 'outputs' && typeof part === 'number') return inOutput(part, rest)
    if (field === 'outputs') return part !== 'length'
    if (field !== 'output') return field !== 'branch'
    if (node.kind === 'foreach') return this.#changes(step, ['outputs', ...path.slice(1)])
    if (node.kind === 'loop') return inOutput(Math.max(opened - 1, 0), path.slice(1))
    if (node.kind === 'sequence' && node.output !== undefined)
      return this.#changesIn(step as Step<SequenceNode>, node.output, path.slice(1))
    // A step after the last that ran may no longer be skipped.
    return step.position.members.some((_, index) => index >= (last ?? 0) && inOutput(index, path.slice(1)))
  }

  #changesIn(sequence: Step<SequenceNode>, template: Template | undefined, path: FieldPath): boolean {
    const [field, ...rest] = path
    if (typeof field === 'string' && isObject(template)) return this.#changesIn(sequence, template[field], rest)
    if (typeof field === 'number' && Array.isArray(template)) return this.#changesIn(sequence, template[field], rest)
    const inner = loneReference(template)?.operands.length === 1 ? path : []
    const paths = pathsOfTemplate(template).map((read) => [...read, ...inner])
    return this.areRead(sequence, paths, 'inside')
  }

  #endsElsewhere(loop: Step<LoopNode>, rounds: number): boolean {
    let may = this.#mayEndElsewhere.get(loop.key)
    if (may !== undefined) return may
    const paths = pathsOfGuard(loop.node.until)
    may = Array.from({ length: rounds }).some((_, round) => this.areRead(memberOf(loop, round), paths, 'after'))
    this.#mayEndElsewhere.set(loop.key, may)
    return may
  }
}
