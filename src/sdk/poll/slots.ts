import { MAX_REPORT_ITEMS, type ReportRequest } from '../../wire/steps.ts'

/** A result on its way to the engine. */
export interface Reported {
  runId: string
  definitionId: string
  /** Whether the slot of its body is kept for the run's next step. */
  keepsSlot: boolean
  /** No step of its run is expected to follow it. */
  isLast?: boolean
}

export interface Take {
  byRun: Record<string, number>
  /** The definitions of those runs. */
  definitionIds: Set<string>
  /** The part of it that is free slots, not kept ones. */
  spare: number
  givesWay?: ReportRequest['gives_way']
}

/**
 * Counts a worker's room. Free slots are offered to the open claim and to reports at the same time, since either may
 * bring nothing; when both bring leases, the surplus waits.
 */
export class Slots {
  running = 0
  waiting = 0
  /** Kept for the follow-on leases of results that are not answered yet. */
  kept = 0
  /** Set while a slot that could have gone to a run's next step is held for a claim, until that claim is answered. */
  reservedForClaim = false
  readonly #concurrency: number
  #offeredToReports = 0

  constructor(concurrency: number) {
    this.#concurrency = concurrency
  }

  get free(): number {
    return this.#concurrency - this.running - this.waiting - this.kept
  }

  get canBegin(): boolean {
    return this.running < this.#concurrency
  }

  /** Each run is asked for its kept slots, and for an even share of the free ones so that a fan-out can fill them. */
  offer(results: Reported[], most = MAX_REPORT_ITEMS): Take {
    const byRun: Record<string, number> = {}
    let left = most
    for (const { runId, keepsSlot } of results) byRun[runId] = (byRun[runId] ?? 0) + Number(keepsSlot && left-- > 0)
    const runs = Object.entries(byRun)
    const unoffered = this.free - this.#offeredToReports - Number(this.reservedForClaim)
    const spare = runs.length > 0 ? Math.max(0, Math.min(unoffered, left, MAX_REPORT_ITEMS - results.length)) : 0
    runs.forEach(([runId, kept], index) => {
      byRun[runId] = kept + Math.floor(spare / runs.length) + Number(index < spare % runs.length)
    })
    this.#offeredToReports += spare
    return { byRun, definitionIds: new Set(results.map(({ definitionId }) => definitionId)), spare }
  }

  withdraw({ spare }: Take): void {
    this.#offeredToReports -= spare
  }
}
