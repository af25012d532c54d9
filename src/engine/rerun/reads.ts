/** The paths that a node's fields read. */
import type { FieldPath } from '../../common/field-path.ts'
import { loneReference, parseTemplate } from '../../definition/parse-template.ts'
import { parsePath } from '../../definition/path.ts'
import type { Position } from '../../definition/plan.ts'
import type { Guard, WorkflowNode } from '../../definition/types.ts'

export function pathsOfTemplate(template: unknown): FieldPath[] {
  if (typeof template === 'object' && template !== null) return Object.values(template).flatMap(pathsOfTemplate)
  if (typeof template !== 'string' || !template.includes('${')) return []
  const operands = parseTemplate(template).flatMap((part) => (typeof part === 'string' ? [] : part.operands))
  return operands.flatMap((operand) => ('path' in operand ? [operand.path] : []))
}

export function pathsOfGuard(guard: Guard | undefined): FieldPath[] {
  if (!guard) return []
  if ('not' in guard) return pathsOfGuard(guard.not)
  if ('path' in guard)
    return [parsePath(guard.path), ...(loneReference(guard.value) ? pathsOfTemplate(guard.value) : [])]
  return ('all' in guard ? guard.all : guard.any).flatMap(pathsOfGuard)
}

/** What decides the work of a step that is no container. Its pool, its rate and its guards only say where and whether. */
export function pathsOfWork({ node, iterations }: Position): FieldPath[] {
  const step = node as WorkflowNode
  switch (step.kind) {
    case 'sleep':
      return pathsOfTemplate(step.ms)
    case 'sleep_until':
      return pathsOfTemplate(step.at)
    case 'wait_event':
      return pathsOfTemplate(step.key)
    case 'fail':
      return pathsOfTemplate(step.message)
    default: {
      const byDefault = iterations.some((around) => around.node.kind === 'foreach') ? '${item}' : null
      const input = 'input' in step && step.input !== undefined ? step.input : byDefault
      return pathsOfTemplate([input, step.kind === 'subworkflow' ? step.definition : null])
    }
  }
}
