/** What a transition asks its caller to bring about. Each is harmless when repeated or overtaken. */
import type { Json } from '../common/json-types.ts'
import type { Signal } from './state/types/run.ts'
import type { Ref } from './state/values.ts'

/** Tell whoever keeps the events of that name and key about a wait. `close` with no `took` frees an event held for it. */
export interface WaitEffect {
  type: 'wait'
  action: 'open' | 'expire' | 'close'
  /** The wait's step key, or the name of a `cancel_on` entry. */
  waitId: string
  event: string
  key: string
  from: number
  until: number
  /** A `cancel_on`: it gets a copy and leaves the event to the waits. */
  listener?: boolean
  took?: string
}

export type Effect =
  | WaitEffect
  /** Start the child of that step, or tell it whether it is paused or stopped. */
  | { type: 'child'; key: string; action: 'start' | 'pause' | 'stop' }
  /** Pass a signal on to a run under this one. */
  | { type: 'signal'; runId: string; id: string; signal: Signal<Ref<Json>> }
  /** Ask for a concurrency slot, or give it back. */
  | { type: 'slot'; release: boolean }
  /** Tell the Gate of that concurrency key which steps want a slot, and which slots are returned. */
  | { type: 'step_slots'; key: string }
  /** Find out whether any worker serves the steps that have long held a slot unused. */
  | { type: 'check_workers' }
  /** Give up the run's place in the line for that rate key. */
  | { type: 'leave_rate'; key: string }
  /** Fetch the next page of results from the run that this one retries. */
  | { type: 'copy'; cursor: number }
  /** Report the tree's steps and cost to the runs above. */
  | { type: 'totals' }
  /** Charge the run's own cost to its budgets, and ask whether they are spent. */
  | { type: 'budget' }
  /** Pass what is new in the stream on to the parent. */
  | { type: 'stream' }
  /** Tell the parent how this run ended, once every run under it has ended too. */
  | { type: 'ended' }
