/** The list of a body's ended steps from code. It is in the state while the body's step is, and in pages after that. */
import { parentOf, type Step } from '../../definition/plan.ts'
import { stateOf } from './lookup.ts'
import { itemsIn, listOfPages } from './paged-list.ts'
import type { RunRecords } from './run-records.ts'
import type { Frame, MadeStep, MadeSteps } from './types/steps.ts'

const LISTS_REMEMBERED = 1_000

export const bodyKeyOf = (key: string): string => key.slice(0, Math.max(key.lastIndexOf('/'), 0))

/** Whether the body, which is under way, has made any step. */
export function hasMadeSteps(run: RunRecords, bodyKey: string): boolean {
  return run.frameIndex.liveMembers.get(bodyKey).size > 0 || run.made(bodyKey).length > 0
}

/** Where the step of that name is in the list of a body that is under way. */
export function positionOfMade(run: RunRecords, bodyKey: string, name: string): number | undefined {
  run.memo.made ??= new Map()
  const known = run.memo.made.get(bodyKey) ?? new Map<string, number>()
  if (known.size === 0 && run.memo.made.size >= LISTS_REMEMBERED) run.memo.made.clear()
  run.memo.made.set(bodyKey, known)
  for (const made of itemsIn(run.made(bodyKey), known.size)) known.set(made.name, known.size)
  return known.get(name)
}

export function stepsIn({ values }: RunRecords, made: MadeSteps | undefined): Generator<MadeStep> {
  return itemsIn(listOfPages(values, made?.pages ?? [], made?.length ?? 0))
}

/** The ended step from code that has this key, whether or not its body has ended too. */
export function findMade(run: RunRecords, key: string): MadeStep | undefined {
  const body = run.plan.findStep(bodyKeyOf(key))
  const state = body && stateOf(run, body)
  if (!body || !state) return undefined
  for (const made of state.made ? stepsIn(run, state.made) : run.made(body.key))
    if (`${body.key}/${made.name}` === key) return made
  return undefined
}

/** Moves a step from code that has ended out of the state and onto its body's list. */
export function archiveMade(run: RunRecords, step: Step, frame: Frame): void {
  const { code, status, output, error, unknown, inDoubt, lineage, stopped, tookEvent } = frame
  const body = parentOf(step)
  if (!code || !body || status === 'running') return
  const once = ('effect' in code && code.effect === 'at_most_once') || undefined
  const kind = code.kind === 'agent' ? 'task' : code.kind
  run.frames.delete(step.key)
  run.made(body.key).push({
    name: code.id,
    kind,
    follows: code.follows,
    status,
    output,
    error,
    once,
    unknown,
    inDoubt: error && inDoubt,
    lineage,
    stopped,
    tookEvent,
  })
}

/** Takes the list out of the state. */
export function detachMade(run: RunRecords, bodyKey: string): MadeSteps | undefined {
  const list = run.made(bodyKey)
  const { length } = list
  run.memo.made?.delete(bodyKey)
  return length > 0 ? { length, pages: list.detach() } : undefined
}
