/** The options of steps from code. */
import type { Effect } from '../definition/types.ts'

export interface RetryOptions {
  /** Counts the first. Default 1: no retry. */
  maxAttempts?: number
  /** Default `exponential`: each pause doubles. */
  backoff?: 'fixed' | 'exponential'
  /** Default 1,000. */
  initialMs?: number
  /** Default 60,000. */
  maxMs?: number
  /** Whatever the body throws is retryable, unless it names a class. Default false. */
  anyThrow?: boolean
}

export interface CodeStepOptions {
  /** `at_most_once` is never run again after a crash or a timeout. Default `at_least_once`. */
  effect?: Effect
  /** Bounds one attempt. A timeout counts as a retryable failure. */
  stepTimeoutMs?: number
  retry?: RetryOptions
}

export interface CodeWaitOptions {
  event: string
  /** A published event must have the same key. With none, only a signal reaches the wait. */
  key?: string | number
  timeoutMs: number
  /** Whether an event that came before the wait counts. Default true. */
  acceptParked?: boolean
}

export interface CodeChildOptions<Input, Output> {
  /** A definition's id, or a workflow object. List the object among the workflows that you serve, or it is not published. */
  definition: string | { readonly id: string; readonly '~types'?: { input: Input; output: Output } }
  /** Default: the current one, as the child starts. */
  version?: number
  input?: NoInfer<Input>
}
