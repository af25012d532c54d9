import { listNames } from '../errors.ts'
import { invalid } from './registration.ts'
import type { ErasedNode } from './types.ts'
import type { Graph } from './workflow.ts'

/** Refuses a fork whose added nodes no run can reach, since it would run the old graph in their place. */
export function checkReachable(graph: Graph, added: readonly ErasedNode[], needed: 'some' | 'every'): void {
  const reached = new Set([graph.entry.id])
  for (const id of reached) {
    for (const { targetNodeId, when } of graph.node(id)?.routes ?? []) {
      if (targetNodeId !== undefined) reached.add(targetNodeId)
      if (!when) break
    }
  }
  const unreached = added.map(({ id }) => id).filter((id) => !reached.has(id))
  if (unreached.length === 0 || (needed === 'some' && unreached.length < added.length)) return
  throw invalid(
    `The fork adds ${listNames(unreached)}, which no run can reach. Add a route there, as in routes: { from: [route('to')] }.`,
  )
}
