import { snapshot } from '../copies.ts'
import type { Visit } from '../visit.ts'
import { MAX_SUB_FLOW_ENTRIES } from './history.ts'
import type { SubFlowEntry } from './records.ts'

/** Logs the small steps inside one node execution. */
export interface SubFlowLogger {
  /** Records at once what is about to happen. Returns the entry's id, or -1 once the node has ended. */
  write(name: string, intent?: unknown): number
  /** Adds the result. False if the node has ended, or the entry is unknown or already has one. */
  fix(id: number, result?: unknown): boolean
  /** A frozen snapshot, with intents and results whatever the mode. */
  readAll(): readonly SubFlowEntry[]
}

export function createSubFlowLogger(visit: Visit): SubFlowLogger {
  const entries: SubFlowEntry[] = []
  const { execution, recorder } = visit
  const put = (draft: SubFlowEntry): void => {
    const entry = snapshot(draft, true)
    const { id, name, status } = entry
    entries[id] = entry
    const subFlow = recorder.allowsContent ? entry : Object.freeze({ id, name, status })
    if (id < MAX_SUB_FLOW_ENTRIES) execution.subFlow[id] = subFlow
    else execution.droppedSubFlowEntries = entries.length - MAX_SUB_FLOW_ENTRIES
    visit.emit({ type: 'node.progress', subFlow })
  }
  return {
    write(name, intent) {
      if (!visit.open) return -1
      const id = entries.length
      put({ id, name, status: 'pending', intent })
      return id
    },
    fix(id, result) {
      const entry = entries[id]
      if (!visit.open || entry?.status !== 'pending') return false
      put({ ...entry, status: 'done', result })
      return true
    },
    readAll: () => Object.freeze([...entries]),
  }
}
