import type { AttemptContext } from '../sdk/context.ts'
import { messageOf, StepFailure } from '../sdk/errors.ts'

/** Runs `work` with a signal that follows both the step's and the one that the AI SDK gave the call. */
export async function withSignals<Result>(
  step: AttemptContext,
  given: AbortSignal | undefined,
  work: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  try {
    return await work(given ? AbortSignal.any([step.signal, given]) : step.signal)
  } catch (cause) {
    // The AI SDK's signal stays aborted, so another attempt would end in the same way.
    throw given?.aborted ? new StepFailure(messageOf(given.reason), { cause, inDoubt: true }) : cause
  }
}
