import type { WorkloadName } from './workloads.ts'

/** One start of a system. */
export interface Sitting {
  warmUp: WorkloadName
  workloads: WorkloadName[]
}

export interface Effort {
  rounds: number
  sittings: Sitting[]
  /** How long each workload, and the warm-up, begins new runs. */
  measureMs: number
  /** What the largest inputs are multiplied by. */
  scale: number
}

/** How to measure, whatever is measured. */
export interface Settings extends Effort {
  quick: boolean
  profile: boolean
}
