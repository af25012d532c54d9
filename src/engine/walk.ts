/** Moves a run as far as it can go. Commands only record what happened; all that follows from it is decided here. */
import { RenderError } from '../common/errors.ts'
import { expected } from '../common/invariant.ts'
import { holds } from '../definition/guard.ts'
import { render } from '../definition/template.ts'
import type { WorkflowNode } from '../definition/types.ts'
import { openContainer, windDown } from './constructs/container.ts'
import { driveForeach, openForeach } from './constructs/foreach.ts'
import { driveLoop } from './constructs/loop.ts'
import { openMember, passOver } from './constructs/member.ts'
import { driveParallel } from './constructs/parallel.ts'
import { openSleep, resume } from './constructs/sleep.ts'
import { currentWait, expireWait, openWait } from './constructs/wait.ts'
import { driveEnding } from './ending.ts'
import { failOnRenderError, finishStep, updateStep } from './outcomes.ts'
import { isContainer } from './plan.ts'
import { stillKept } from './retry/import.ts'
import { scopeAfter } from './scope.ts'
import type { Step } from './state/types.ts'
import { record, requestEnd, type Transition } from './transition.ts'

export function advance(tx: Transition): void {
  const { run } = tx
  while (run.head.phase === 'walking' && !run.head.ending && stepForward(tx));
  if (run.head.draining && !run.head.ending) {
    windDown(tx)
    if (run.attempts.size + run.children.size === 0) requestEnd(tx, { status: 'cancelled', code: 'cancelled' })
  }
  // A retry of this run would need all that it inherits, so even a cancel waits for the copy.
  if (run.head.ending && !run.ended && run.head.phase !== 'copying') driveEnding(tx)
}

/** True if the cursor moved. */
function stepForward(tx: Transition): boolean {
  const { run } = tx
  const { steps } = run.plan.body
  const node = steps[run.head.index]
  if (!node) {
    succeed(tx)
    return false
  }
  if (!run.current) {
    if (run.head.draining) return false
    enter(tx, node)
  }
  if (run.current?.status === 'running') drive(tx, node, run.current)
  const step = expected(run.current, `step ${node.id}`)
  if (step.status === 'running' || run.head.ending) return false
  if (step.stopsRun) {
    failRun(tx, step)
    return false
  }
  // Draining gives up members and retries, so only a single step's own success can take the run toward succeeding.
  if (run.head.draining && (step.members || step.status !== 'succeeded')) return false
  run.head.index++
  failRunOnRenderError(tx, `${node.id}.end_when`, () => {
    if (node.end_when && holds(node.end_when, scopeAfter(run, run.head.index))) skipRest(tx)
  })
  return true
}

function begin(tx: Transition, node: WorkflowNode): void {
  const { run } = tx
  run.steps.set(node.id, {
    status: 'running',
    startedAt: stillKept(run, node, node.id)?.startedAt ?? tx.now,
    stateBefore: run.head.state,
  })
}

function enter(tx: Transition, node: WorkflowNode): void {
  const place = { key: node.id, node: node.id }
  begin(tx, node)
  record(tx, 'run_cursor', { index: tx.run.head.index, construct: node.kind, step_key: node.id })
  if (passOver(tx, node, place)) return
  failOnRenderError(tx, place, () => {
    switch (node.kind) {
      case 'sleep':
      case 'sleep_until':
        return openSleep(tx, node, place)
      case 'wait_event':
        return openWait(tx, node, place)
      case 'parallel':
        return openContainer(tx, node, node.branches.length)
      case 'foreach':
        return openForeach(tx, node)
      case 'loop':
        return openContainer(tx, node, node.max_iterations)
      default:
        return openMember(tx, node, place)
    }
  })
}

function drive(tx: Transition, node: WorkflowNode, step: Step): void {
  if (step.dueAt !== undefined && step.dueAt <= tx.now) {
    const waiting = currentWait(tx.run)
    if (isContainer(node)) updateStep(tx.run, node.id, { dueAt: undefined })
    else if (!waiting) resume(tx, node.id, step, { status: 'succeeded' })
    else if (!waiting.wait.expiring) expireWait(tx, waiting)
  }
  if (node.kind === 'parallel') driveParallel(tx, node)
  else if (node.kind === 'foreach') driveForeach(tx, node)
  else if (node.kind === 'loop') driveLoop(tx, node)
}

function skipRest(tx: Transition): void {
  const { head, plan } = tx.run
  for (const node of plan.body.steps.slice(head.index)) {
    begin(tx, node)
    finishStep(tx, { key: node.id, node: node.id }, { status: 'skipped' })
  }
  head.index = plan.body.steps.length
}

function failRun(tx: Transition, step: Step): void {
  const error = tx.run.values.get(expected(step.error, 'the error of a failed step'))
  const code =
    step.status === 'timed_out' ? 'wait_timed_out' : error.class === 'invalid_input' ? 'invalid_input' : 'step_failed'
  requestEnd(tx, { status: 'failed', code, error: error.message })
}

function succeed(tx: Transition): void {
  const { run } = tx
  const { output, steps } = run.plan.body
  failRunOnRenderError(tx, 'output', () => {
    if (output !== undefined) run.head.output = run.values.put(render(output, scopeAfter(run, steps.length)))
    requestEnd(tx, { status: 'succeeded' })
  })
}

function failRunOnRenderError(tx: Transition, field: string, work: () => void): void {
  try {
    work()
  } catch (error) {
    if (!(error instanceof RenderError)) throw error
    requestEnd(tx, { status: 'failed', code: 'invalid_input', error: `${field}: ${error.message}` })
  }
}
