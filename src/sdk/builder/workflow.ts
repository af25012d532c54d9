import type { DefinitionDocument } from '../../definition/types.ts'
import type { StepBody } from '../context.ts'

/** A definition together with the code of its steps: what a Worker serves and a Client starts. */
export interface Workflow<Input = unknown, Output = unknown> {
  readonly id: string
  /** The definition as the engine stores it: what you wrote, with no defaults filled in. */
  document(): DefinitionDocument
  /** By step id, at any depth. A `remote` step has none. */
  readonly bodies: ReadonlyMap<string, StepBody>
  /** The workflow objects given as subworkflows. */
  readonly children: ReadonlySet<Workflow>
  /** Grows with every change. */
  readonly revision: number
  /** For the compiler only. */
  readonly '~types'?: { input: Input; output: Output }
}

/** Each workflow once, and children before their parents. */
export function withDescendants(workflows: readonly Workflow[]): Workflow[] {
  const seen = new Set<Workflow>()
  const visit = (workflow: Workflow): Workflow[] => {
    if (seen.has(workflow)) return []
    seen.add(workflow)
    return [...[...workflow.children].flatMap(visit), workflow]
  }
  return workflows.flatMap(visit)
}
