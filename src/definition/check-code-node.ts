import { Refusal } from '../common/errors.ts'
import { checkAt } from './check-expressions.ts'
import { checkEventName } from './check-steps.ts'
import { checkBodyForm } from './schema.ts'
import { keyText } from './template.ts'

/** A step from code is held to the rules of the node of its kind. Its key is no template, and may be left out. */
export function checkCodeNode({ key, ...node }: { kind: string; key?: string | number; event?: string }): void {
  if (node.kind === 'task' && key === undefined && Object.keys(node).length === 1) return
  const hasKey = node.kind === 'wait_event' || key !== undefined
  try {
    checkBodyForm({ steps: [{ ...node, id: 'step', ...(hasKey && { key: 'key' }) }] })
  } catch (error) {
    if (!(error instanceof Refusal)) throw error
    const { field, message } = error.body
    const rename = (text: string): string => text.replaceAll('steps[0]', 'step.node')
    throw new Refusal('bad_request', rename(message), { field: field && rename(field) })
  }
  if (node.event !== undefined) checkEventName(node.event, ['step', 'node', 'event'])
  if (key !== undefined) checkAt(['step', 'node', 'key'], () => keyText(key))
}
