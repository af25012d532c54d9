/** Which nodes hold others. */
import type { Compensation, ContainerNode, DefinitionBody, WaitEventNode, WorkflowNode } from './types.ts'

/** A container's steps, branches or body. */
export function membersOf(node: WorkflowNode | Compensation): WorkflowNode[] {
  switch (node.kind) {
    case 'sequence':
      return node.steps
    case 'switch':
    case 'parallel':
      return node.branches
    case 'foreach':
    case 'loop':
      return [node.body]
    case undefined:
    case 'task':
    case 'agent':
    case 'subworkflow':
    case 'sleep':
    case 'sleep_until':
    case 'wait_event':
    case 'fail':
      return []
  }
}

export function isContainer(node: WorkflowNode | Compensation): node is ContainerNode {
  return membersOf(node).length > 0
}

export function compensationOf(node: WorkflowNode | Compensation): Compensation | undefined {
  return 'compensate' in node ? node.compensate : undefined
}

/** Every node at any depth, in the order written. Compensations are not nodes of their own here. */
export function nodesOf({ steps, on_failure }: DefinitionBody): WorkflowNode[] {
  const withMembers = (node: WorkflowNode): WorkflowNode[] => [node, ...membersOf(node).flatMap(withMembers)]
  return (on_failure ? [...steps, on_failure] : steps).flatMap(withMembers)
}

export function eventsOf(node: WaitEventNode): string[] {
  return typeof node.event === 'string' ? [node.event] : node.event
}
