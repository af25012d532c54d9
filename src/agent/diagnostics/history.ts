import { snapshot } from '../copies.ts'
import type { SubFlowEntry } from './records.ts'

const MAX_RUNS = 100
const MAX_EXECUTIONS = 1_000
export const MAX_SUB_FLOW_ENTRIES = 100

export type ChainStatus = 'running' | 'completed' | 'failed' | 'cancelled'

export interface NodeExecution {
  nodeId: string
  visit: number
  round: number
  status: ChainStatus | 'jumped'
  routeId?: string
  targetNodeId?: string
  /** The first 100 entries, in the order written. */
  subFlow: SubFlowEntry[]
  droppedSubFlowEntries?: number
}

export interface Chain {
  readonly runId: string
  readonly workflowId: string
  readonly status: ChainStatus
  /** The latest 1,000, oldest first. */
  readonly executions: readonly Readonly<NodeExecution>[]
  /** How many earlier executions are no longer kept. */
  readonly dropped: number
}

/** One run's latest node executions, in a ring. */
export class Trail {
  status: ChainStatus = 'running'
  readonly #runId: string
  readonly #workflowId: string
  readonly #ring: NodeExecution[] = []
  #count = 0

  constructor(runId: string, workflowId: string) {
    this.#runId = runId
    this.#workflowId = workflowId
  }

  push(execution: NodeExecution): void {
    this.#ring[this.#count++ % MAX_EXECUTIONS] = execution
  }

  toChain(): Chain {
    const oldest = this.#count % MAX_EXECUTIONS
    const executions = [...this.#ring.slice(oldest), ...this.#ring.slice(0, oldest)]
    const dropped = this.#count - executions.length
    return snapshot(
      { runId: this.#runId, workflowId: this.#workflowId, status: this.status, executions, dropped },
      true,
    )
  }
}

/** The trails of an engine's latest runs. */
export class History {
  readonly #trails = new Map<string, Trail>()

  begin(runId: string, workflowId: string): Trail {
    const trail = new Trail(runId, workflowId)
    this.#trails.set(runId, trail)
    const [oldest] = this.#trails.keys()
    if (oldest !== undefined && this.#trails.size > MAX_RUNS) this.#trails.delete(oldest)
    return trail
  }

  toChain(runId: string | undefined): Chain | undefined {
    return (runId === undefined ? [...this.#trails.values()].at(-1) : this.#trails.get(runId))?.toChain()
  }
}
