/** What a retry does with the steps from code of a body that runs again under the same idempotency key. */
import type { Step } from '../../definition/plan.ts'
import { messageOfFailedStep } from '../../wire/steps.ts'
import type { Transition } from '../context.ts'
import { bodyKeyOf, detachMade, positionOfMade, stepsIn } from '../state/made-steps.ts'
import type { RunRecords } from '../state/run-records.ts'
import type { CodeNode, Kept, MadeStep, MadeSteps, StepState } from '../state/types/steps.ts'
import { load } from '../state/values.ts'
import { keptFor } from './kept.ts'

/** Each step, and whether it is kept. A failure is kept if the body caught it and went on to another step. */
export function* judgeMade(run: RunRecords, made: MadeSteps | undefined): Generator<[MadeStep, kept: boolean]> {
  let answered = 0
  for (const { follows } of stepsIn(run, made)) answered = Math.max(answered, follows)
  let position = 0
  for (const step of stepsIn(run, made)) {
    const wentPast = (position++ < answered || step.passed === true) && !step.rethrown
    yield [step, !made?.discarded && !step.stopped && (step.status === 'succeeded' || wentPast)]
  }
}

/** The name of the step whose error the body failed with. */
export function causeOfFailure(run: RunRecords, { made, error }: StepState): string | undefined {
  const thrown = made && load(run.values, error)?.message
  let cause: string | undefined
  for (const step of stepsIn(run, thrown ? made : undefined)) {
    const message = load(run.values, step.error)?.message
    if (message !== undefined && thrown?.includes(messageOfFailedStep(step, message))) cause = step.name
  }
  return cause
}

/** As the body's step opens. */
export function takeOverMade(tx: Transition, { key }: Step): void {
  const { run } = tx
  for (const [step, kept] of judgeMade(run, keptFor(run, key)?.made)) {
    if (!kept) continue
    const { name, kind, status, output, error, settled, once } = step
    run.made(key).push({ ...step, follows: 0, tookEvent: undefined, passed: status !== 'succeeded' || undefined })
    const under = run.attempts.get(key)?.span ?? run.spec.span
    const code = { id: name, kind, effect: once ? 'at_most_once' : undefined, under, follows: 0 } as CodeNode
    const details = { attempt: 0, createdAt: tx.now, span: tx.randomHex(8), kept: true, settled, code }
    tx.journal.push({ ended: { key: `${key}/${name}`, status, output, error, ...details } })
  }
}

/** The earlier child run of a step from code that is not kept. */
export function earlierChildOf(run: RunRecords, key: string): Pick<Kept, 'child' | 'retryAs'> {
  const made = keptFor(run, bodyKeyOf(key))?.made
  for (const { name, lineage, retryAs } of stepsIn(run, made?.discarded ? undefined : made))
    if (key.endsWith(`/${name}`)) return { child: lineage?.[0], retryAs }
  return {}
}

/** As the body's step ends. What it inherited and never came to stays on its list, for the next retry to judge. */
export function sealMade(run: RunRecords, bodyKey: string): MadeSteps | undefined {
  const inherited = keptFor(run, bodyKey)?.made
  for (const step of stepsIn(run, inherited)) {
    if (positionOfMade(run, bodyKey, step.name) !== undefined) continue
    const lineage = inherited?.discarded ? undefined : step.lineage
    run.made(bodyKey).push({ ...step, follows: 0, stopped: true, lineage })
  }
  return detachMade(run, bodyKey)
}
