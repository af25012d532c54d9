/** What a retry does with each step that began in the ended run, or in a run that it retried in its turn. */
import { Refusal } from '../../common/errors.ts'
import { expected } from '../../common/invariant.ts'
import { isContainer, memberAt, type Position } from '../plan.ts'
import type { RunState } from '../state/run-state.ts'
import type { Kept, Outcome, RetryOptions } from '../state/types.ts'
import { inheritance, keptFor } from './import.ts'

export interface Past
  extends Pick<Kept, 'key' | 'origin' | 'unknown' | 'inDoubt' | 'checkpoint' | 'child' | 'startedAt'> {
  position: Position
  outcome: Pick<Outcome, 'status' | 'output' | 'error' | 'event'>
  /** The run went on past it, so later steps may have acted on its failure. */
  passed: boolean
}

/** `resume` runs it again under the same idempotency key, `redo` under a new one; `settle` takes a given output. */
export type Fate = 'keep' | 'settle' | 'resume' | 'redo'

export function* fates(run: RunState, options: RetryOptions): Generator<[Past, Fate]> {
  const from = options.redo ? 0 : restartIndex(run, options.from_step)
  const undone = new Set(
    [...run.undone]
      .filter(({ error, inDoubt, by }) => !(error || inDoubt) || isSettled(options, by))
      .map(({ key }) => key),
  )
  for (const past of history(run)) {
    const succeeded = past.outcome.status === 'succeeded'
    const wasUndone = undone.has(past.key)
    const stands = past.position.top < from && (succeeded ? !wasUndone : past.passed)
    if (isSettled(options, past.key)) yield [past, 'settle']
    else if (stands) yield [wasUndone ? { ...past, inDoubt: undefined } : past, 'keep']
    else yield [past, succeeded || wasUndone || (options.redo && past.child) ? 'redo' : 'resume']
  }
}

export function isSettled({ outputs }: RetryOptions, key: string): boolean {
  return outputs !== undefined && Object.hasOwn(outputs, key)
}

function restartIndex({ plan }: RunState, fromStep: string | undefined): number {
  if (fromStep === undefined) return Infinity
  const index = plan.body.steps.findIndex(({ id }) => id === fromStep)
  if (index >= 0) return index
  const message = `from_step: the definition has no top-level step ${fromStep}.`
  throw new Refusal('bad_request', message, { field: 'from_step' })
}

function* history(run: RunState): Generator<Past> {
  const inherited = new Set(inheritance(run).keys())
  for (const past of ownHistory(run)) {
    const { key, origin, child, outcome } = past
    // Skipped, or failed before it could take up what it inherited: the earlier history still stands.
    if (outcome.status !== 'succeeded' && !origin && !child && inherited.has(key)) continue
    if (outcome.status === 'skipped' && past.passed) continue
    inherited.delete(key)
    yield past
  }
  for (const key of inherited) {
    const { outcome, origin, unknown, inDoubt, checkpoint, child, startedAt } = expected(
      keptFor(run, key),
      `what ${key} inherited`,
    )
    const position = expected(run.plan.findByKey(key), `the node of ${key}`)
    if (isContainer(position.node)) continue
    yield {
      key,
      position,
      origin,
      unknown,
      inDoubt,
      checkpoint,
      child,
      startedAt,
      outcome: outcome ?? { status: 'failed' },
      passed: !!outcome,
    }
  }
}

function* ownHistory(run: RunState): Generator<Past> {
  const past = (key: string, nodeId: string, outcome: Outcome, passed: boolean): Past => {
    const { origin, unknown, inDoubt, checkpoint } = outcome
    const child = outcome.lineage?.find((runId) => !run.unborn.get(runId))
    return { key, position: run.plan.position(nodeId), outcome, origin, unknown, inDoubt, checkpoint, child, passed }
  }
  for (const [top, node] of run.plan.body.steps.entries()) {
    const step = run.steps.get(node.id)
    const passed = top < run.head.index
    if (!step || step.status === 'running') continue
    if (!isContainer(node)) {
      yield { ...past(node.id, node.id, { ...step, status: step.status }, passed), startedAt: step.startedAt }
      continue
    }
    for (const member of run.members(node.id)) {
      const { key, node: body } = memberAt(node, member.index)
      const laterRoundsRan = node.kind === 'loop' && member.index < (step.members?.opened ?? 0) - 1
      yield past(key, body.id, member, passed || laterRoundsRan)
    }
  }
}
