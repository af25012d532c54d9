import type { Json } from '../../common/json-types.ts'
import { memberOf } from '../../definition/plan.ts'
import type { ParallelNode } from '../../definition/types.ts'
import type { Fields, NodeBehaviour } from '../context.ts'
import { lazyFields } from '../lazy.ts'
import { outputOf, shownState, viewStep } from '../scope.ts'
import { hasMore } from '../state/frame-index.ts'
import { stateOf } from '../state/lookup.ts'
import { closeContainer, containerBehaviour, hasLiveMembers, openContainer, openMember } from './container.ts'

export const parallel: NodeBehaviour<ParallelNode> = {
  ...containerBehaviour,
  open: (tx, step) => openContainer(tx, step, step.node.branches.length),

  advance(tx, step, frame) {
    if (hasMore(frame)) openMember(tx, step)
    else if (!hasLiveMembers(tx.run, step)) closeContainer(tx, step)
  },

  expose(run, step, state) {
    const byBranch = (read: typeof viewStep | typeof outputOf): Fields => {
      const readBranch = (index: number): Json => {
        const branch = memberOf(step, index)
        return read(run, branch, shownState(state, stateOf(run, branch)))
      }
      return Object.fromEntries(step.node.branches.map(({ id }, index) => [id, () => readBranch(index)]))
    }
    return { ...byBranch(viewStep), output: () => lazyFields(byBranch(outputOf)) }
  },
}
