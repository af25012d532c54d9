/** One run on its way to another version: which nodes are the same in both, and what stands in the way. */
import { Refusal } from '../../common/errors.ts'
import type { FieldPath } from '../../common/field-path.ts'
import { jsonEqual } from '../../common/json.ts'
import type { JsonObject } from '../../common/json-types.ts'
import { type AnyNode, type Position, type Step, stepAt } from '../../definition/plan.ts'
import { isRendered } from '../../definition/rendered-fields.ts'
import type { RunState } from '../context.ts'
import { natureOf } from '../rerun/kept.ts'
import { KEYS_LISTED } from '../rerun/review.ts'
import { currentId, currentKey } from '../state/renames.ts'

export class Move {
  readonly from: RunState
  /** It begins with no records. */
  readonly to: RunState
  /** The ids of the new nodes that lie behind the run, in one item or round at least. */
  readonly skipped = new Set<string>()
  /** The new branches of the parallels that are under way. */
  readonly branches: Step[] = []
  /** The ended steps that gain a compensation. */
  readonly undoable: Step[] = []
  readonly #misfits = new Map<string, { key: string | undefined; text: string }>()
  readonly #formerPositions: Map<string, Position>

  constructor(from: RunState, to: RunState) {
    this.from = from
    this.to = to
    this.#formerPositions = new Map(
      [from.plan.root, ...from.plan.positions()].map((position) => [this.id(position.node.id), position]),
    )
  }

  id(id: string): string {
    return currentId(this.to, id)
  }

  key(key: string): string {
    return currentKey(this.to, key)
  }

  /** The same step in the new version: the same kind of node, in the same containers. */
  counterpart({ position, indices }: Step): Step | undefined {
    const found = this.#positionOf(position)
    return found && stepAt(found, indices)
  }

  /** The node of the old version that has this one's id, wherever it stood. */
  formerOf({ node }: Position): Position | undefined {
    return this.#formerPositions.get(node.id)
  }

  /** Whether two paths differ by renames at most. */
  isSamePath(before: FieldPath, after: FieldPath): boolean {
    const isSame = (part: FieldPath[number], index: number): boolean =>
      part === after[index] || (before[0] !== 'input' && this.id(String(part)) === after[index])
    return before.length === after.length && before.every(isSame)
  }

  /** The first step of each node stands for its other items and rounds. */
  refuseStep({ key, node }: Pick<Step, 'key' | 'node'>, complaint: string): void {
    const name = `${node.id} ${complaint}`
    if (!this.#misfits.has(name))
      this.#misfits.set(name, { key: key || undefined, text: `${key || 'output'} ${complaint}` })
  }

  refuse(text: string): void {
    this.#misfits.set(text, { key: undefined, text })
  }

  throwIfRefused(): void {
    if (this.#misfits.size === 0) return
    const listed = [...this.#misfits.values()].slice(0, KEYS_LISTED)
    const more = this.#misfits.size > listed.length ? `; and ${this.#misfits.size - listed.length} more` : ''
    const { id, version } = this.to.spec
    const message = `Run ${id} does not fit version ${version}: ${listed.map(({ text }) => text).join('; ')}${more}.`
    throw new Refusal('conflict', message, { step_keys: [...new Set(listed.flatMap(({ key }) => key ?? []))] })
  }

  #positionOf(position: Position): Position | undefined {
    const found = this.to.plan.find(this.id(position.node.id))
    if (!found || found.isCompensation !== position.isCompensation || !isSameKind(position.node, found.node))
      return undefined
    const isInPlace = position.parent
      ? found.parent && found.parent === this.#positionOf(position.parent)
      : !found.parent
    return isInPlace ? found : undefined
  }
}

/** A child that a `${path}` names has its definition by now, however that path is spelt. */
function isSameKind(before: AnyNode, after: AnyNode): boolean {
  const isNamedByPath = (node: AnyNode): boolean => node.kind === 'subworkflow' && isRendered(node.definition)
  return natureOf(before) === natureOf(after) || (isNamedByPath(before) && isNamedByPath(after))
}

/** The fields that differ, other than those named. */
export function changedFields(before: object, after: object, except: readonly string[]): string[] {
  const [one, other] = [before, after] as [JsonObject, JsonObject]
  return Object.keys({ ...one, ...other }).filter(
    (field) => !except.includes(field) && !jsonEqual(one[field] ?? null, other[field] ?? null),
  )
}
