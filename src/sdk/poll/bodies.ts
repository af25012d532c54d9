import { isWork, Plan } from '../../definition/plan.ts'
import type { Work } from '../../definition/types.ts'
import { DEFAULT_POOL, type Lease } from '../../wire/steps.ts'
import type { Workflow } from '../builder/workflow.ts'
import type { StepBody } from '../context.ts'

/** Every task, agent and compensation, at any depth. */
export function workOf(workflow: Workflow): Work[] {
  const plan = new Plan(workflow.document().body)
  return plan.positions().flatMap((position) => (isWork(position) ? [plan.work(position.node.id)] : []))
}

/** A step's pool, unless each run renders its own. */
export function fixedPoolOf({ pool = DEFAULT_POOL }: Work): string | undefined {
  // Importing `isRendered` would add the template engine to every program that uses the SDK.
  return pool.startsWith('${') ? undefined : pool
}

/** The code that a worker has. */
export class Bodies {
  /** By definition id, then by version. */
  readonly #registered = new Map<string, Map<number, Workflow['bodies']>>()
  /** The bodies of remote steps: by definition id, then by step id. */
  readonly #implemented = new Map<string, Map<string, StepBody>>()
  /** The remote steps whose workflow was given as an object, and so can be checked. */
  readonly #declared: { workflow: Workflow; step: Work }[] = []
  /** By `id@version`, the id of the last top-level step. */
  readonly #lastSteps = new Map<string, string | undefined>()

  add(workflow: Workflow, version: number): void {
    const { id, bodies } = workflow
    this.#lastSteps.set(`${id}@${version}`, workflow.document().body.steps.at(-1)?.id)
    this.#registered.set(id, (this.#registered.get(id) ?? new Map()).set(version, bodies))
  }

  implement(workflow: Workflow | string, stepId: string, body: StepBody): void {
    const id = typeof workflow === 'string' ? workflow : workflow.id
    if (typeof body !== 'function')
      throw new TypeError(`the body of "${stepId}" must be a function; got ${typeof body}`)
    if (typeof workflow !== 'string') {
      const step = workOf(workflow).find((work) => work.id === stepId && !workflow.bodies.has(stepId))
      if (!step) throw new TypeError(`"${id}" has no remote step "${stepId}"`)
      this.#declared.push({ workflow, step })
    }
    this.#implemented.set(id, (this.#implemented.get(id) ?? new Map()).set(stepId, body))
  }

  /** The engine hands out steps by pool, so a step with no body in one of `pools` would come back again and again. */
  checkPools(registered: Workflow[], pools: string[]): void {
    for (const { workflow, step } of this.#declared) {
      const pool = fixedPoolOf(step)
      if (pool === undefined || pools.includes(pool)) continue
      throw new Error(
        `step "${step.id}" of "${workflow.id}" is in the pool "${pool}". Add that to this worker's pools.`,
      )
    }
    for (const workflow of new Set([...registered, ...this.#declared.map((declared) => declared.workflow)])) {
      const own = registered.find((other) => other === workflow) ?? registered.find(({ id }) => id === workflow.id)
      for (const step of workOf(workflow)) {
        const pool = fixedPoolOf(step)
        const hasBody = own?.bodies.has(step.id) || this.#implemented.get(workflow.id)?.has(step.id)
        if (hasBody || pool === undefined || !pools.includes(pool)) continue
        const advice = 'Give the step a pool of its own, or give this worker the body.'
        throw new Error(
          `this worker serves the pool "${pool}", but has no body for its step "${step.id}" of "${workflow.id}". ${advice}`,
        )
      }
    }
  }

  definitionIds(): string[] {
    return [...new Set([...this.#registered.keys(), ...this.#implemented.keys()])]
  }

  /** A definition that is only implemented is left out, and so is served in any version. */
  versions(): Record<string, number[]> {
    return Object.fromEntries([...this.#registered].map(([id, byVersion]) => [id, [...byVersion.keys()]]))
  }

  isLast({ definition_id, definition_version, step_key }: Lease): boolean {
    return this.#lastSteps.get(`${definition_id}@${definition_version}`) === step_key
  }

  /** The engine picks the version, since only it knows what input every version gives the step. */
  find({ definition_id, definition_version, code_version = definition_version, step_id }: Lease): StepBody | undefined {
    const registered = this.#registered.get(definition_id)?.get(code_version)?.get(step_id)
    return registered ?? this.#implemented.get(definition_id)?.get(step_id)
  }
}
