import { mapInParallel } from '../platform/parallel.ts'

/** One request can reach this many runs, side by side, on any plan; see `call-limit.ts`. */
export const MAX_TREE_VISITS = 4_000

/** Visits runs a level at a time; `visit` names those under each. False if the tree is too large to finish. */
export async function walkTree<Node>(first: Node[], visit: (node: Node) => Promise<Node[]>): Promise<boolean> {
  let visits = 0
  for (let level = first; level.length > 0; level = (await mapInParallel(level, visit)).flat()) {
    visits += level.length
    if (visits > MAX_TREE_VISITS) return false
  }
  return true
}
