/** Fills the new version's run with the records of the old, under their new keys. */
import { expected } from '../../common/invariant.ts'
import { canonicalJson } from '../../common/json.ts'
import type { Step } from '../../definition/plan.ts'
import { containersAround } from '../ending/undo-list.ts'
import { natureOf } from '../rerun/kept.ts'
import { stateOf } from '../state/lookup.ts'
import type { PagedList } from '../state/paged-list.ts'
import type { RunRecords } from '../state/run-records.ts'
import type { Kept, Undo } from '../state/types/steps.ts'
import type { Move } from './move.ts'
import { hasSameMembers, type MovedSteps } from './steps.ts'

type Tables = RunRecords['tables']
type RecordOf<Name extends keyof Tables> = NonNullable<ReturnType<Tables[Name]['get']>>
/** Gives the record's new key and value, or nothing to leave it out. */
type Mover<Record> = (key: string, record: Record, move: Move, steps: MovedSteps) => [string, Record] | undefined

const asItIs = <Record>(key: string, record: Record): [string, Record] => [key, record]

/** The lists of one step are named by its key. */
const LIST_OF_STEP = /^([:/])([^#@]*)(.*)$/s

/** A new table does not compile until it is said here whether it holds step keys or node ids. */
const MOVERS: { [Name in keyof Tables]: Mover<RecordOf<Name>> } = {
  frames: (key, frame, move, steps) => (frame.code ? [move.key(key), frame] : steps.frames.get(key)),
  attempts(key, attempt, move) {
    const undoFor = attempt.undoFor && move.key(attempt.undoFor)
    return [move.key(key), { ...attempt, key: move.key(key), node: move.id(attempt.node), undoFor }]
  },
  children(key, child, move) {
    // Its start may not have been sent yet.
    const pinned = child.pinned ?? move.from.spec.pins[child.node]?.version
    return [move.key(key), { ...child, key: move.key(key), node: move.id(child.node), pinned }]
  },
  choices: (key, choice, move) => [move.key(key), choice],
  lists(name, record, move) {
    const [, mark, key, rest] = LIST_OF_STEP.exec(name) ?? []
    return [key === undefined ? name : `${mark}${move.key(key)}${rest}`, record]
  },
  // The workers that lacked a step of the old version may have the new.
  refusals: () => undefined,
  holds: asItIs,
  returnedSlots: asItIs,
  charges: asItIs,
  signals: asItIs,
  unanswered: asItIs,
  secrets: asItIs,
  originIds: asItIs,
}

/** What has no frame, and so is not judged by `moveSteps`. */
export function checkRecords(move: Move): void {
  const { from, to } = move
  for (const { key, code } of from.attempts.values()) {
    const step = from.plan.step(key, code)
    if (!step.position.isCompensation) continue
    if (!move.counterpart(step)) move.refuseStep(step, 'is under way, but is gone or has another id')
    for (const gaining of move.undoable)
      move.refuseStep(gaining, `cannot gain a compensation while ${key} is under way`)
  }
  for (const { by } of from.undone) {
    const step = from.plan.step(by)
    if (!move.counterpart(step)) move.refuseStep(step, 'has been dealt with, but is gone or has another id')
  }
  for (const [key, { code }] of from.frames.entries()) {
    if (code && to.plan.findStep(move.key(key)))
      move.refuseStep({ key, node: code }, 'is a step from code, and a compensation would have its key')
  }
  for (const [key] of from.choices.entries()) {
    const wait = from.plan.findStep(key)
    if (wait && !move.counterpart(wait)) move.refuseStep(wait, 'has been decided through its link, but has no place')
  }
  for (const kept of from.kept) checkKept(move, kept)
}

function checkKept(move: Move, { key, outcome, inDoubt, unknown, made, child, opened }: Kept): void {
  const step = move.from.plan.step(key)
  const next = move.counterpart(step)
  if (!next && (outcome?.status === 'succeeded' || inDoubt || unknown || made || child))
    move.refuseStep(step, 'is kept from the run that this one retries, but has no place')
  if (next && opened !== undefined && !hasSameMembers(move, step.position, next.position))
    move.refuseStep(step, 'is to end as it did in the run that this one retries, so its members cannot change')
}

export function moveRecords(move: Move, steps: MovedSteps): void {
  const { from, to } = move
  for (const name of Object.keys(MOVERS) as (keyof Tables)[]) {
    for (const [key, record] of from.tables[name].entries()) {
      const moved = (MOVERS[name] as Mover<unknown>)(key, record, move, steps)
      if (moved) to.tables[name].set(moved[0], moved[1] as never)
    }
  }
  for (const [key, frame] of steps.added) to.frames.set(key, frame)
  for (const [key, items] of steps.iterations) replaceItems(to.iterations(key), items)
  changeItems(to.undo, (undo) => ({ ...undo, key: move.key(undo.key) }))
  changeItems(to.undone, ({ key, node, by, undoFor, ...undone }) => ({
    ...{ ...undone, key: move.key(key), node: move.id(node), by: move.key(by) },
    undoFor: undoFor && move.key(undoFor),
  }))
  changeItems(to.leftByOthers, (left) => ({ ...left, step_key: move.key(left.step_key) }))
  changeItems(to.kept, ({ winner, ...kept }) => {
    const next = move.counterpart(from.plan.step(kept.key))
    const movedWinner = winner && { ...winner, key: move.key(winner.key) }
    return next && { ...kept, key: next.key, nature: natureOf(next.node), winner: movedWinner }
  })
  if (move.undoable.length > 0) addCompensations(move)
}

function replaceItems<Item>(list: PagedList<Item>, items: Item[]): void {
  list.detach()
  for (const item of items) list.push(item)
}

/** A list that stays the same is not stored again. */
function changeItems<Item>(list: PagedList<Item>, change: (item: Item) => Item | undefined): void {
  const items = Array.from(list, change)
  const isSame = (item: Item | undefined, position: number): boolean =>
    item !== undefined && canonicalJson(item) === canonicalJson(list.at(position))
  if (!items.every(isSame))
    replaceItems(
      list,
      items.filter((item) => item !== undefined),
    )
}

/** Puts the steps that have gained a compensation on the undo list, each before the first step that began after it. */
function addCompensations({ to, undoable }: Move): void {
  const timed = (step: Step) => ({ step, at: expected(stateOf(to, step), `the state of ${step.key}`).startedAt ?? 0 })
  type Timed = ReturnType<typeof timed>
  const compare = (a: Timed, b: Timed): number => a.at - b.at || compareInPlan(a.step, b.step)
  const gained = undoable.map(timed).sort(compare).reverse()
  const merged: Step[] = []
  for (const listed of Array.from(to.undo, ({ key }) => timed(to.plan.step(key)))) {
    for (let next = gained.at(-1); next && compare(next, listed) < 0; gained.pop(), next = gained.at(-1))
      merged.push(next.step)
    merged.push(listed.step)
  }
  const newest = new Map<string, number>()
  const entries = [...merged, ...gained.reverse().map(({ step }) => step)].map((step, position): Undo => {
    const containers = containersAround(step)
    const previous = containers.map(({ key }) => newest.get(key) ?? null)
    for (const { key } of [...containers, step]) newest.set(key, position)
    return { key: step.key, previous: previous.length > 0 ? previous : undefined }
  })
  replaceItems(to.undo, entries)
  for (const [key, lastUndo] of newest) {
    const frame = to.frames.get(key)
    if (frame) to.frames.set(key, { ...frame, lastUndo })
  }
}

/** The order in which one worker would have reached them. */
function compareInPlan(a: Step, b: Step): number {
  for (const [level, around] of a.position.iterations.entries()) {
    if (around !== b.position.iterations[level]) break
    if (a.indices[level] !== b.indices[level]) return (a.indices[level] ?? 0) - (b.indices[level] ?? 0)
  }
  return a.position.serial - b.position.serial
}
