import type { LanguageModel, PrepareStepFunction, ToolApprovalConfiguration, ToolSet, UIMessageChunk } from 'ai'
import { DAY_MS } from '../common/limits.ts'
import type { StepContext } from '../sdk/context.ts'
import { checkWholeNumber } from '../sdk/errors.ts'
import type { CodeStepOptions, RetryOptions } from '../sdk/step-options.ts'
import { Approvals, type OnApproval } from './approvals.ts'
import { modelOfSteps } from './model-steps.ts'
import { DEFAULT_RETRY, ToolLoop } from './tool-loop.ts'
import { toolsOfSteps } from './tool-steps.ts'

type Context = Record<string, unknown>

export interface DurableOptions<Tools extends ToolSet, RuntimeContext extends Context = Context> {
  model: LanguageModel
  /** For each model call. Default: 5 attempts, after a 429, a 5xx, a network error or an answer that breaks off. */
  retry?: RetryOptions
  /** Bounds one attempt of a model call. */
  stepTimeoutMs?: number
  tools?: Tools
  /** By tool: `retry`, `effect` and `stepTimeoutMs`. Default: those of any step, so one attempt. */
  toolOptions?: { [Name in keyof NoInfer<Tools>]?: CodeStepOptions }
  /** The AI SDK's setting. A call that it leaves to a user waits for the link that `onApproval` sends. */
  toolApproval?: ToolApprovalConfiguration<NoInfer<Tools>, RuntimeContext>
  /** Sends the link to the approver, in a step of its own. What it returns is stored with that step. */
  onApproval?: OnApproval
  /** A call that nobody has approved by then is denied. Default: a day. */
  approvalTimeoutMs?: number
  /** The AI SDK's setting. Give it here if it picks a model, so that this model's calls are steps too. */
  prepareStep?: PrepareStepFunction<NoInfer<Tools>, RuntimeContext>
  /**
   * What a streamed call writes to the run's stream. Default: the AI SDK's UI message chunks. A function gives what to
   * write in place of each, or `undefined` for nothing. `false` writes nothing at all.
   */
  stream?: false | ((chunk: UIMessageChunk) => unknown)
}

export interface DurableSettings<Tools extends ToolSet, RuntimeContext extends Context = Context> {
  model: Exclude<LanguageModel, string>
  tools: Tools
  toolApproval: ToolApprovalConfiguration<NoInfer<Tools>, RuntimeContext>
  prepareStep?: PrepareStepFunction<NoInfer<Tools>, RuntimeContext>
  abortSignal: AbortSignal
  /** The steps do the retrying. */
  maxRetries: 0
}

/** Leaves room in a step's name for the call's number and its tool. */
const NAME = /^[\w.:-]{1,64}$/

/**
 * Settings for the AI SDK's `generateText`, `streamText` or `ToolLoopAgent` that make each model call and each tool
 * call a step of the run. Use them for one call at a time.
 *
 * ```ts
 * const { text } = await generateText({ ...durable(ctx, 'reply', { model, tools }), prompt, stopWhen: isStepCount(10) })
 * ```
 */
export function durable<Tools extends ToolSet = Record<never, never>, RuntimeContext extends Context = Context>(
  ctx: StepContext,
  name: string,
  options: DurableOptions<Tools, RuntimeContext>,
): DurableSettings<Tools, RuntimeContext> {
  if (typeof name !== 'string' || !NAME.test(name))
    throw new TypeError(`durable's name is 1 to 64 letters, digits, "_", "-", "." and ":"; got ${JSON.stringify(name)}`)
  const { model, retry, stepTimeoutMs, prepareStep, stream = (chunk) => chunk, ...ofTools } = options
  const { tools = {} as Tools, toolOptions = {}, toolApproval, onApproval, approvalTimeoutMs, ...others } = ofTools
  for (const other of Object.keys(others))
    throw new TypeError(`durable has no option "${other}". Give the AI SDK's own settings beside it.`)
  // A misspelt name would leave that tool without its effect or its approval.
  for (const named of [...Object.keys(toolOptions), ...Object.keys(toolApproval ?? {})]) {
    if (!Object.hasOwn(tools, named)) throw new TypeError(`durable has settings for "${named}", but no such tool`)
  }

  const loop = new ToolLoop(ctx, name, stream)
  const modelOptions = { retry: { ...DEFAULT_RETRY, ...retry }, stepTimeoutMs }
  const main = modelOfSteps(loop, model, tools, modelOptions)
  const timeoutMs = checkWholeNumber('approvalTimeoutMs', approvalTimeoutMs ?? DAY_MS, 1)
  const rules = new Approvals(loop, onApproval, timeoutMs).around(toolApproval as never, tools)
  const settings: DurableSettings<Tools, RuntimeContext> = {
    model: main,
    tools: toolsOfSteps(loop, tools, toolOptions),
    toolApproval: rules as never,
    abortSignal: ctx.signal,
    maxRetries: 0,
  }
  if (!prepareStep) return settings
  return {
    ...settings,
    // It is shown the plain model, since one that it wrapped would make a step inside a step.
    async prepareStep(step) {
      const prepared = await prepareStep({ ...step, model })
      return prepared?.model
        ? { ...prepared, model: modelOfSteps(loop, prepared.model, tools, modelOptions) }
        : prepared
    },
  }
}
