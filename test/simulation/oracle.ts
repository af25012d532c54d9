import { jsonEqual } from '../../src/common/json.ts'
import { holds } from '../../src/definition/guard.ts'
import { readPath } from '../../src/definition/path.ts'
import { render } from '../../src/definition/template.ts'
import type * as Def from '../../src/definition/types.ts'
import { attemptsAt, type RunRecord } from './history.ts'
import { ensure } from './violation.ts'

/** What `steps.<id>` holds. */
type Outcome = Def.JsonObject & { status: string }

/** Where the reading cannot go on: a failure that ends the run, or a step that never ended. */
type Stop = 'failed' | 'unfinished'

export type Verdict = { status: 'succeeded'; output: Def.Json } | { status: Stop }

const SKIPPED = { status: 'skipped' }

const isFailure = ({ status }: Outcome): boolean => status === 'failed' || status === 'timed_out'

const outputOf = (outcome: Outcome): Def.Json => outcome.output ?? null

/**
 * Reads a definition from top to bottom, with no engine. Faults decide how each task, wait and child ends, so those
 * outcomes are taken from the record (other checks vouch for them); everything else follows from the definition.
 */
export class SequentialReading {
  /** The steps that may have run. */
  readonly reached = new Set<string>()
  /** The input that each child run should have, by step key. */
  readonly childInputs = new Map<string, Def.Json>()
  readonly verdict: Verdict
  readonly #record: RunRecord

  constructor(record: RunRecord) {
    this.#record = record
    this.verdict = this.#read()
  }

  #read(): Verdict {
    const { body, run } = this.#record
    const steps: Def.JsonObject = {}
    const scope = { input: run.input ?? null, steps }
    let endedEarly = false
    for (const node of body.steps) {
      const outcome = endedEarly ? SKIPPED : this.#step(node, node.id, scope, node.on_error)
      if (typeof outcome === 'string') return { status: outcome }
      steps[node.id] = outcome
      endedEarly ||= node.end_when !== undefined && holds(node.end_when, scope)
    }
    return { status: 'succeeded', output: render(body.output ?? null, scope) }
  }

  #step(node: Def.WorkflowNode, key: string, scope: Def.Scope, onError: Def.OnError | undefined): Outcome | Stop {
    if (node.when && !holds(node.when, scope)) return SKIPPED
    this.reached.add(key)
    if (node.kind === 'parallel') return this.#parallel(node, scope)
    if (node.kind === 'foreach') return this.#foreach(node, scope)
    if (node.kind === 'loop') return this.#loop(node, scope)
    const outcome = this.#leaf(node, key, scope)
    if (!outcome) return 'unfinished'
    const tolerated = onError === 'continue' || (node.kind === 'wait_event' && node.on_timeout === 'continue')
    return isFailure(outcome) && !tolerated ? 'failed' : outcome
  }

  #leaf(node: Def.WorkflowNode, key: string, scope: Def.Scope): Outcome | undefined {
    const attempts = attemptsAt(this.#record, key).filter(({ status }) => status !== 'skipped')
    if (node.kind === 'task' || node.kind === 'agent' || node.kind === 'subworkflow') {
      const expected = node.input === undefined ? (scope.item ?? scope.input ?? null) : render(node.input, scope)
      if (node.kind === 'subworkflow') this.childInputs.set(key, expected)
      for (const attempt of attempts.filter(({ kind, kept }) => kind !== 'wait' && !kept)) {
        ensure(jsonEqual(attempt.input, expected), 'a step gets the input that its template gives', {
          attempt,
          expected,
        })
      }
    }
    const last = attempts.at(-1)
    if (last?.status === 'succeeded') return { status: 'succeeded', output: last.output ?? null }
    if (last?.status === 'timed_out' && node.kind === 'wait_event') return { status: 'timed_out' }
    return last?.status === 'failed' || last?.status === 'timed_out' ? { status: 'failed' } : undefined
  }

  #parallel(node: Def.ParallelNode, scope: Def.Scope): Outcome | Stop {
    const ended = this.#together(
      node.branches.map((branch) =>
        this.#step(branch, `${node.id}/${branch.id}`, scope, branch.on_error ?? node.on_error),
      ),
    )
    if (typeof ended === 'string') return ended
    const byBranch = (value: (outcome: Outcome) => Def.Json): Def.JsonObject =>
      Object.fromEntries(ended.map((outcome, index) => [node.branches[index]?.id, value(outcome)]))
    return { ...byBranch((outcome) => outcome), status: this.#statusOf(ended), output: byBranch(outputOf) }
  }

  #foreach(node: Def.ForeachNode, scope: Def.Scope): Outcome | Stop {
    const items = readPath(scope, node.over)
    // A retry refuses to mix kept items with those of another array.
    const changed = attemptsAt(this.#record, node.id).some(({ error }) => error?.message.includes('kept items'))
    if (!Array.isArray(items) || items.length > (node.max_items ?? 500) || changed) {
      return node.on_error === 'continue' ? { status: 'failed' } : 'failed'
    }
    const onError = node.body.on_error ?? node.on_error
    const ended = this.#together(
      items.map((item, index) => this.#step(node.body, `${node.id}[${index}]`, { ...scope, item, index }, onError)),
    )
    if (typeof ended === 'string') return ended
    return { status: this.#statusOf(ended), outputs: ended.map(outputOf), output: ended.map(outputOf) }
  }

  #loop(node: Def.LoopNode, scope: Def.Scope): Outcome | Stop {
    const { body } = node
    const rounds: Outcome[] = []
    const steps = { ...(scope.steps as Def.JsonObject) }
    let met = false
    for (let index = 0; index < node.max_iterations && !met; index++) {
      const roundScope = { ...scope, steps, iter: { index } }
      const round = this.#step(body, `${node.id}[${index}]/${body.id}`, roundScope, body.on_error ?? node.on_error)
      if (typeof round === 'string') return round
      rounds.push(round)
      steps[body.id] = round
      met = node.until !== undefined && holds(node.until, roundScope)
    }
    const exhausted = !met && node.on_max === 'fail'
    if (exhausted && node.on_error !== 'continue') return 'failed'
    const outputs = rounds.map(outputOf)
    return { status: exhausted ? 'failed' : this.#statusOf(rounds), outputs, output: outputs.at(-1) ?? null }
  }

  /** A member that ends the run stops the others from being offered, so those need not have ended. */
  #together(members: (Outcome | Stop)[]): Outcome[] | Stop {
    if (members.includes('failed')) return 'failed'
    return members.includes('unfinished') ? 'unfinished' : (members as Outcome[])
  }

  #statusOf(members: Outcome[]): string {
    return members.some(isFailure) ? 'failed' : 'succeeded'
  }
}
