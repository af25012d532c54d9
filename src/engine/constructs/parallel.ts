import type { ParallelNode } from '../../definition/types.ts'
import type { Transition } from '../transition.ts'
import { join, mayOpen, openNext } from './container.ts'

export function driveParallel(tx: Transition, node: ParallelNode): void {
  while (mayOpen(tx.run, node)) openNext(tx, node)
  join(tx, node)
}
