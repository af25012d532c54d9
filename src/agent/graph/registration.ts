import { AgentError, kindOf, listNames, quote } from '../errors.ts'
import type { ErasedNode, ErasedRoute } from './types.ts'

/** The node id, and so the cache partition, of a bare function run without a graph. */
export const BARE_STEP_ID = '$step'

export function invalid(message: string, nodeId?: string): AgentError {
  return new AgentError('INVALID_WORKFLOW', message, { nodeId })
}

export function unknownNode(subject: string, known: Iterable<string>, nodeId?: string): AgentError {
  const message = `${subject}, which is not a node. Add that node, or use one of ${listNames(known)}.`
  return new AgentError('UNKNOWN_TARGET', message, { nodeId })
}

/** Checks a node's shape and copies it, so that later changes to the caller's objects change nothing. */
export function copyNode(node: ErasedNode, index: number): ErasedNode {
  if (typeof node?.id !== 'string' || node.id === '') throw invalid(`nodes[${index}] needs an id that is not empty.`)
  const { id, description, startsRound } = node
  if (id === BARE_STEP_ID) throw invalid('That id is reserved for bare steps. Choose another.', id)
  if (typeof node.run !== 'function') throw invalid(`run must be a function, but is ${kindOf(node.run)}.`, id)
  const routes = copyRoutes(node.routes, id)
  return { id, description, startsRound, run: node.run.bind(node), report: node.report?.bind(node), routes }
}

export function copyRoutes(routes: readonly ErasedRoute[] | undefined, nodeId: string): ErasedRoute[] {
  if (!Array.isArray(routes)) throw invalid(`routes must be an array, but is ${kindOf(routes)}.`, nodeId)
  return routes.map((route: ErasedRoute, index) => {
    if ((typeof route?.targetNodeId === 'string') === (typeof route?.complete === 'function')) {
      throw invalid(`routes[${index}] needs either a targetNodeId or a complete function.`, nodeId)
    }
    if (route.when !== undefined && typeof route.when !== 'function') {
      throw invalid(`routes[${index}].when must be a function, but is ${kindOf(route.when)}.`, nodeId)
    }
    if (route.id === undefined && route.conditionId?.includes('{rid}')) {
      throw invalid(`routes[${index}] uses {rid} in its conditionId. Give the route an id.`, nodeId)
    }
    return { ...route }
  })
}

/** Checks the wiring, and gives each route its final `id` and `conditionId`. */
export function registerNodes(declared: readonly ErasedNode[]): Map<string, ErasedNode> {
  const nodes = new Map<string, ErasedNode>()
  for (const node of declared) {
    if (nodes.has(node.id)) {
      throw new AgentError('DUPLICATE_ID', 'Two nodes have this id. Rename one.', { nodeId: node.id })
    }
    nodes.set(node.id, Object.freeze({ ...node, routes: Object.freeze(nameRoutes(node)) }))
  }
  for (const node of declared) {
    for (const [index, { targetNodeId }] of node.routes.entries()) {
      if (targetNodeId === undefined || nodes.has(targetNodeId)) continue
      throw unknownNode(`routes[${index}] goes to ${quote(targetNodeId)}`, nodes.keys(), node.id)
    }
  }
  return nodes
}

function nameRoutes(node: ErasedNode): ErasedRoute[] {
  const declaredIds = new Set(node.routes.map((route) => route.id))
  const lastSuffix = new Map<string, number>()
  const uniqueId = (id: string): string => {
    let suffix = (lastSuffix.get(id) ?? 0) + 1
    while (suffix > 1 && declaredIds.has(`${id}~${suffix}`)) suffix++
    lastSuffix.set(id, suffix)
    return suffix === 1 ? id : `${id}~${suffix}`
  }
  return node.routes.map((declared) => {
    const route = { ...declared }
    if (route.id !== undefined) route.id = uniqueId(route.id)
    if (route.conditionId !== undefined) {
      route.conditionId = route.conditionId.replace(/\{[nr]id\}/g, (mark) =>
        mark === '{nid}' ? node.id : `${route.id}`,
      )
    }
    return Object.freeze(route)
  })
}
