/** A graph run as its step's checkpoint holds it. */
import type { ModelUsage } from '../sdk/context.ts'
import type { ModelErrorCode } from './errors.ts'
import type { Spending } from './models/budget.ts'
import type { StreamedText } from './models/text-stream.ts'
import type { SavedResult } from './tools/saved-calls.ts'

/** Where a run stands between two nodes. */
export interface Position {
  nodeId: string
  visit: number
  round: number
  state: object
  /** The node has run, and one of its routes ends the run. */
  finished?: true
}

export interface SavedAnswer {
  key: string
  text: string
  usage?: ModelUsage
  /** Set if the text is no whole answer. */
  error?: { code: ModelErrorCode; message: string }
  /** The attempt that could not use this answer. A crash resumes the same attempt; a retry asks again. */
  refusedInAttempt?: number
  /** The retry of a whole run keeps the checkpoint, and counts attempts from 0 again. */
  refusedInRun?: string
}

export interface SavedRun {
  /** Absent in checkpoints that tell runs apart by their order alone. */
  id?: string
  position: Position
  spending: Spending
  /** What the models have answered in the node at `position`. */
  answers: SavedAnswer[]
  /** And what its tools have returned. */
  results?: SavedResult[]
  /** The answers that the nodes before it wrote to the run's stream. */
  streamed?: StreamedText[]
}
