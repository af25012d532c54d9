/** Tools whose every call is a step. */
import type { ToolExecutionOptions, ToolSet } from 'ai'
import type { AttemptContext } from '../sdk/context.ts'
import { StepFailedError } from '../sdk/errors.ts'
import type { CodeStepOptions } from '../sdk/step-options.ts'
import { withSignals } from './signals.ts'
import type { ToolLoop } from './tool-loop.ts'

type Execute = (input: unknown, options: ToolExecutionOptions<unknown>) => unknown

/** Registered, since a library of tools may bring its own copy of this package. */
const STEP = Symbol.for('stepward.step')

/**
 * The step that a tool call runs in, with its `idempotencyKey`, `env` and `attempt`.
 *
 * ```ts
 * execute: ({ order }, options) => refund(order, stepOf(options).idempotencyKey)
 * ```
 */
export function stepOf(options: { toolCallId: string }): AttemptContext {
  const step: AttemptContext | undefined = Reflect.get(Object(options), STEP)
  if (!step) throw new TypeError('stepOf takes the second argument of `execute`, in a tool that was given to durable')
  return step
}

const isAsyncIterable = (value: unknown): value is AsyncIterable<unknown> => Symbol.asyncIterator in Object(value)

function executeAsStep(loop: ToolLoop, toolName: string, execute: Execute, stepOptions?: CodeStepOptions): Execute {
  return async (input, options) => {
    const { toolCallId } = options
    const { approvalId } = loop.openCalls.get(toolCallId) ?? {}
    const attempt = (step: AttemptContext) =>
      withSignals(step, options.abortSignal, async (abortSignal) => {
        if (approvalId) loop.write(step, { type: 'tool-approval-response', approvalId, approved: true })
        const withStep = { ...options, abortSignal, [STEP]: step }
        const result = await execute(input, withStep)
        let output = isAsyncIterable(result) ? null : result
        for await (output of isAsyncIterable(result) ? result : [])
          loop.write(step, { type: 'tool-output-available', toolCallId, output, preliminary: true })
        loop.write(step, { type: 'tool-output-available', toolCallId, output: output ?? null })
        return output
      })
    try {
      const output = await loop.step(loop.nextToolStep('tool', toolCallId, toolName), attempt, stepOptions)
      loop.openCalls.delete(toolCallId)
      return output
    } catch (cause) {
      if (!(cause instanceof StepFailedError)) throw cause
      // The model reads this. It must not take a call that may have had its effect for one that had none.
      const { message, in_doubt } = cause.error
      throw new Error(in_doubt ? `${message} (The call may have taken effect all the same.)` : message, { cause })
    }
  }
}

export function toolsOfSteps<Tools extends ToolSet>(
  loop: ToolLoop,
  tools: Tools,
  options: Record<string, CodeStepOptions | undefined>,
): Tools {
  const entries = Object.entries(tools).map(([name, tool]) => {
    const execute = (tool.execute as Execute | undefined)?.bind(tool)
    const own = Object.hasOwn(options, name) ? options[name] : undefined
    return [name, execute ? { ...tool, execute: executeAsStep(loop, name, execute, own) } : tool]
  })
  return Object.fromEntries(entries)
}
