import { RenderError } from '../../common/errors.ts'
import { jsonBytes } from '../../common/json.ts'
import { MAX_BATCH_BYTES } from '../../common/limits.ts'
import type { ForeachNode } from '../../definition/types.ts'
import { updateStep } from '../outcomes.ts'
import { itemsFingerprint, keptFor } from '../retry/import.ts'
import { itemsOf } from '../scope.ts'
import type { RunState } from '../state/run-state.ts'
import { isSpent, type Transition } from '../transition.ts'
import { join, mayOpen, openContainer, openNext, progressOf } from './container.ts'

const DEFAULT_MAX_ITEMS = 500

// Items become attempts a window at a time, so that memory and each commit stay small however long the array is.
const READY_WINDOW = 256
const UNSENT_WINDOW = 128
/** An end has to stop them all in one commit. */
const MAX_LIVE_MEMBERS = 10_000
/** What a render that fails is taken to have cost: it may have read megabytes before it gave up. */
const FAILED_RENDER_BYTES = 64_000

export function openForeach(tx: Transition, node: ForeachNode): void {
  const items = itemsOf(tx.run, node)
  if (!Array.isArray(items)) {
    const found = items === undefined ? 'missing' : items === null ? 'null' : `of type ${typeof items}`
    throw new RenderError(`over: ${node.over} must be an array, but it is ${found}`)
  }
  const maxItems = node.max_items ?? DEFAULT_MAX_ITEMS
  if (items.length > maxItems) {
    throw new RenderError(`over: ${node.over} has ${items.length} items; max_items is ${maxItems}`)
  }
  const before = keptFor(tx.run, node.id)?.items
  if (before !== undefined && before !== itemsFingerprint(items)) {
    throw new RenderError(
      `over: ${node.over} is not the array that the kept items came from; retry this run with from_step "${node.id}"`,
    )
  }
  openContainer(tx, node, items.length)
}

export function driveForeach(tx: Transition, node: ForeachNode): void {
  const { run } = tx
  // Children are started in bursts, so that their starts share commits.
  const opens = run.outbox.size < UNSENT_WINDOW / 2 && run.current?.dueAt === undefined
  for (let renderedBytes = 0; opens && mayOpen(run, node) && hasRoom(run, node); ) {
    if (isSpent(tx) || renderedBytes >= MAX_BATCH_BYTES) {
      updateStep(run, node.id, { dueAt: tx.now + 1 })
      break
    }
    const input = openNext(tx, node)
    renderedBytes += input === undefined ? FAILED_RENDER_BYTES : jsonBytes(input)
  }
  join(tx, node)
}

function hasRoom(run: RunState, node: ForeachNode): boolean {
  const { opened, ended } = progressOf(run, node)
  if (opened - ended >= Math.min(node.concurrency ?? Infinity, MAX_LIVE_MEMBERS)) return false
  return run.index.ready < READY_WINDOW && run.outbox.size < UNSENT_WINDOW
}
