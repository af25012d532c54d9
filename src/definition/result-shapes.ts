import { loneReference } from './parse-template.ts'
import type { AnyNode } from './plan.ts'
import { ANY, type Members, NULL, SCALAR, type Shape, TEXT, unionOf } from './shapes.ts'
import { membersOf } from './tree.ts'
import type { SequenceNode, Template, WorkflowNode } from './types.ts'

const ERROR: Members = { class: TEXT, message: TEXT, details: ANY }
const ERRORS: Shape = [{ index: SCALAR, ...ERROR }]

/** What `steps.<id>` holds for the nodes of one definition. Each is worked out once, however often it is read. */
export class ResultShapes {
  readonly #known = new Map<AnyNode, Members>()

  of(node: AnyNode): Members {
    const shape = this.#known.get(node) ?? { ...this.#fieldsOf(node), status: TEXT, error: ERROR }
    this.#known.set(node, shape)
    return shape
  }

  #fieldsOf(node: AnyNode): Members {
    const outputOf = (member: WorkflowNode): Shape => this.of(member).output ?? NULL
    switch (node.kind) {
      case 'sleep':
      case 'sleep_until':
      case 'fail':
        return {}
      case undefined:
      case 'task':
      case 'agent':
      case 'subworkflow':
        return { output: ANY }
      case 'wait_event':
        return { output: ANY, event: TEXT }
      case 'sequence':
        return {
          output: node.output === undefined ? unionOf(lastToRun(node).map(outputOf)) : shapeOfTemplate(node.output),
        }
      case 'switch':
        return { output: unionOf(node.branches.map(outputOf)), branch: TEXT }
      case 'parallel':
        return {
          ...Object.fromEntries(node.branches.map((branch) => [branch.id, this.of(branch)])),
          output: Object.fromEntries(node.branches.map((branch) => [branch.id, outputOf(branch)])),
        }
      case 'foreach':
        return { outputs: [outputOf(node.body)], output: [outputOf(node.body)], errors: ERRORS }
      case 'loop':
        return { outputs: [outputOf(node.body)], output: outputOf(node.body), errors: ERRORS, exhausted: SCALAR }
    }
  }
}

/** The steps that can be the last of their sequence to run. */
function lastToRun({ steps }: SequenceNode): WorkflowNode[] {
  const lastCertain = steps.findLastIndex((step) => !mayBeSkipped(step))
  return steps.filter((step, index) => index >= lastCertain || mayEndRun(step))
}

function mayBeSkipped(node: WorkflowNode): boolean {
  return node.when !== undefined || (node.kind === 'switch' && node.branches.every(mayBeSkipped))
}

function mayEndRun(node: WorkflowNode): boolean {
  return node.end_when !== undefined || membersOf(node).some(mayEndRun)
}

function shapeOfTemplate(template: Template): Shape {
  if (template === null) return NULL
  if (typeof template === 'string') return loneReference(template) ? ANY : TEXT
  if (typeof template !== 'object') return SCALAR
  if (Array.isArray(template)) return [unionOf(template.map(shapeOfTemplate))]
  return Object.fromEntries(Object.entries(template).map(([key, value]) => [key, shapeOfTemplate(value)]))
}
