/** How each kind of container runs its members, and what it makes of their results. */

import type { Json, JsonObject } from '../../../src/common/json-types.ts'
import { holds } from '../../../src/definition/guard.ts'
import { memberOf, type Position, type Step } from '../../../src/definition/plan.ts'
import { render } from '../../../src/definition/template.ts'
import type { ContainerNode, WorkflowNode } from '../../../src/definition/types.ts'
import { type Result, type Scopes, SKIPPED } from './scopes.ts'

const DEFAULT_MAX_ITEMS = 500

/** How a step ended. */
export interface End {
  /** What later steps read. */
  result: Result
  failed: boolean
  /** Its failure fails the container that holds it. */
  failsHolder: boolean
  /** The key of the step whose failure this is. */
  cause?: string
  /** Something outside it kept it from an end of its own. */
  cut?: boolean
  /** It lost a race in an earlier run. It stays out, even if the winner now runs again in part and fails. */
  lostBefore?: boolean
  /** It did not succeed, and ended after a container around it had failed. */
  drained?: boolean
  /** It is, or holds, a node whose `end_when` held. */
  endsRun?: boolean
}

/** A parallel, a foreach and a loop pass their `on_error` to their members, and count the members that fail. */
const isGroup = (position?: Position): boolean => ['parallel', 'foreach', 'loop'].includes(position?.node.kind ?? '')

const ownOnError = (position?: Position) => (position?.node as WorkflowNode | undefined)?.on_error

function continues(position: Position): boolean {
  const inherited = isGroup(position.parent) ? ownOnError(position.parent) : undefined
  return (ownOnError(position) ?? inherited) === 'continue'
}

export const ended = (result: Result): End => ({ result, failed: false, failsHolder: false })

export function failed({ key, position }: Step, result: Result): End {
  return { result, failed: true, failsHolder: !continues(position), cause: key }
}

const outputOf = (end?: End): Json => (end?.result.status === 'succeeded' ? (end.result.output ?? null) : null)

/** One container in one item or round, as far as the journal has been read. */
export class Container {
  readonly step: Step<ContainerNode>
  /** The members that have ended, by index. */
  readonly members: (End | undefined)[] = []
  /** The member that failed it. */
  failedBy: End | undefined
  /** The index of the member that ended it early, by `ends_with` or `end_when`. */
  winner: number | undefined
  endsRun = false
  /** The indices of the members that have failed, or are certain to. */
  readonly #failed = new Set<number>()
  readonly #scopes: Scopes

  constructor(step: Step<ContainerNode>, scopes: Scopes) {
    this.step = step
    this.#scopes = scopes
  }

  get failures(): number {
    return this.#failed.size
  }

  get isDecided(): boolean {
    return this.failedBy !== undefined || this.winner !== undefined
  }

  /** How many items may fail. Unset without `tolerate`. */
  get tolerance(): number | undefined {
    const { node } = this.step
    if (node.kind !== 'foreach' || !node.tolerate || this.isUnusable) return undefined
    return 'count' in node.tolerate ? node.tolerate.count : Math.floor((this.size * node.tolerate.percent) / 100)
  }

  /** The most members that it can run. */
  get size(): number {
    const { node, position } = this.step
    if (node.kind === 'loop') return node.max_iterations
    return node.kind === 'foreach' ? (this.#scopes.itemsOf(this.step) as Json[]).length : position.members.length
  }

  /** A foreach whose `over` is no array, or too long, fails before it begins. */
  get isUnusable(): boolean {
    const { node } = this.step
    if (node.kind !== 'foreach') return false
    return !Array.isArray(this.#scopes.itemsOf(this.step)) || this.size > (node.max_items ?? DEFAULT_MAX_ITEMS)
  }

  /** A sequence with `on_error: continue` catches a member's failure. A group with it was overruled by that member. */
  get passesFailureOn(): boolean {
    const { position } = this.step
    return !continues(position) || (isGroup(position) && ownOnError(position) === 'continue')
  }

  /** Whether that member's turn has come. */
  reaches(index: number): boolean {
    const { kind } = this.step.node
    if (this.isUnusable || index >= this.size) return false
    if (kind === 'switch') return index === this.#chosen()
    if (kind === 'parallel' || kind === 'foreach' || index === 0) return true
    return (
      !this.isDecided &&
      this.members[index - 1]?.failsHolder === false &&
      !this.members[index - 1]?.cut &&
      !this.#isMet(index - 1)
    )
  }

  /** `decides` is false for a member that ended after the container's fate was settled. */
  add(index: number, end: End, decides: boolean): void {
    this.members[index] = end
    if (decides) this.decide(index, end)
    else if (end.failed) this.#failed.add(index)
  }

  /** A failure that passes up, and an `end_when`, count as soon as they are certain. */
  decide(index: number, end: End): void {
    const { node } = this.step
    // A failure is weighed once, when it becomes certain, and not again when its member ends.
    const isNew = !this.#failed.has(index)
    if (end.failed) this.#failed.add(index)
    if (isNew && end.failsHolder && this.failures > (this.tolerance ?? 0)) this.failedBy = end
    const isNamed = node.kind === 'parallel' && node.ends_with?.includes(memberOf(this.step, index).node.id)
    if (end.endsRun || (isNamed && end.result.status === 'succeeded')) this.winner = index
    this.endsRun = end.endsRun === true
  }

  /** How it ends if nothing outside it interferes. Unset while it has members to run. */
  conclude(): End | undefined {
    const { step, failedBy } = this
    if (this.isUnusable) return failed(step, { status: 'failed' })
    if (step.node.kind === 'switch' && this.#chosen() < 0) return ended(SKIPPED)
    if (failedBy) return { ...failedBy, result: this.resultAs('failed'), failsHolder: this.passesFailureOn }
    if (this.winner !== undefined) return { ...ended(this.resultAs('succeeded')), endsRun: this.endsRun }
    if (this.members.some((end) => end?.cut && !end.lostBefore)) return undefined
    for (let index = 0; index < this.size; index++) if (!this.members[index] && this.reaches(index)) return undefined
    if (step.node.kind === 'loop' && step.node.on_max === 'fail' && this.#isExhausted())
      return failed(step, this.resultAs('failed'))
    if (!isGroup(step.position) || this.failures <= (this.tolerance ?? 0)) return ended(this.resultAs('succeeded'))
    return { result: this.resultAs('failed'), failed: true, failsHolder: false }
  }

  #chosen(): number {
    return this.step.position.members.findIndex((_, index) => {
      const branch = memberOf(this.step, index)
      const { when } = branch.node as WorkflowNode
      return !when || holds(when, this.#scopes.at(branch))
    })
  }

  #isMet(round: number): boolean {
    const { node } = this.step
    if (node.kind !== 'loop' || !node.until) return false
    return holds(node.until, this.#scopes.at(memberOf(this.step, round), 'after'))
  }

  #isExhausted(): boolean {
    const ranOut = this.members.length === this.size && !this.isDecided && !this.members.at(-1)?.cut
    return ranOut && 'until' in this.step.node && !this.#isMet(this.size - 1)
  }

  resultAs(status: string): Result {
    const { node } = this.step
    const members = Array.from(this.members, (end) =>
      (end?.cut || end?.drained) && this.winner !== undefined ? undefined : end,
    )
    const outputs = members.map(outputOf)
    switch (node.kind) {
      case 'sequence': {
        if (status !== 'succeeded') return { status }
        if (node.output !== undefined)
          return { status, output: render(node.output, this.#scopes.at(this.step, 'inside')) }
        return { status, output: outputOf(members.findLast((end) => end && end.result.status !== 'skipped')) }
      }
      case 'switch':
        return {
          status,
          output: status === 'succeeded' ? (outputs.at(-1) ?? null) : null,
          branch: node.branches[this.#chosen()]?.id ?? null,
        }
      case 'parallel': {
        const byBranch = (read: (end?: End) => Json): JsonObject =>
          Object.fromEntries(node.branches.map(({ id }, index) => [id, read(members[index])]))
        return { ...byBranch((end) => end?.result ?? SKIPPED), status, output: byBranch(outputOf) }
      }
      case 'foreach': {
        const errors = members.flatMap((end, index) => (end?.failed ? [{ index }] : []))
        return { status, outputs, output: outputs, errors }
      }
      case 'loop':
        return { status, outputs, output: outputs.at(-1) ?? null, exhausted: this.#isExhausted() }
    }
  }
}
