/** A model whose every call is a step. */
import type { LanguageModelV4, LanguageModelV4CallOptions } from '@ai-sdk/provider'
import { gateway, type LanguageModel, type ToolSet, wrapLanguageModel } from 'ai'
import { kindOf } from '../agent/errors.ts'
import type { AttemptContext } from '../sdk/context.ts'
import type { CodeStepOptions } from '../sdk/step-options.ts'
import { generate, stream } from './model-call.ts'
import { streamOf } from './parts.ts'
import { withSignals } from './signals.ts'
import type { ToolLoop } from './tool-loop.ts'
import { chunkOfPart, chunksOfOpenCalls } from './ui-chunks.ts'

function resolveModel(model: LanguageModel): Exclude<LanguageModel, string> {
  if (typeof model === 'string') return (globalThis.AI_SDK_DEFAULT_PROVIDER ?? gateway).languageModel(model)
  if (typeof model?.doStream === 'function') return model
  throw new TypeError(`durable needs a language model, such as openai('gpt-4o'), but got ${kindOf(model)}`)
}

const toolCallIdsOf = (parts: readonly { type: string; toolCallId?: string }[]): string[] =>
  parts.flatMap(({ type, toolCallId }) => (type === 'tool-call' && toolCallId !== undefined ? [toolCallId] : []))

export function modelOfSteps(
  loop: ToolLoop,
  given: LanguageModel,
  tools: ToolSet,
  options: CodeStepOptions,
): LanguageModelV4 {
  async function call<Answer extends object>(
    isStreamed: boolean,
    params: LanguageModelV4CallOptions,
    work: (step: AttemptContext, params: LanguageModelV4CallOptions) => Promise<Answer>,
  ): Promise<Answer> {
    const name = loop.nextModelStep(isStreamed)
    const attempt = (step: AttemptContext) =>
      withSignals(step, params.abortSignal, (abortSignal) => work(step, { ...params, abortSignal }))
    const answer = await loop.step(name, attempt, options).catch((error) => {
      params.abortSignal?.throwIfAborted()
      return loop.fail(error)
    })
    if (Array.isArray(answer) === isStreamed) return answer
    const before = isStreamed ? 'generateText' : 'streamText'
    return loop.fail(new Error(`"${name}" was a call of ${before} when the run came here before. Give it a new name.`))
  }

  return wrapLanguageModel({
    model: resolveModel(given),
    middleware: {
      async wrapGenerate({ model, params }) {
        const answer = await call(false, params, (step, params) => generate(step, { model, params }))
        loop.takeToolCalls(toolCallIdsOf(answer.content))
        return answer
      },

      // Tokens go to the run's stream as they come. The AI SDK gets the stored answer, so it never sees half of an
      // attempt that fails, and no tool runs for an answer that could still be lost.
      async wrapStream({ model, params }) {
        const parts = await call(true, params, async (step, params) => {
          for (const chunk of chunksOfOpenCalls(params.prompt, loop.openCalls)) loop.write(step, chunk)
          loop.write(step, { type: 'start-step' })
          const read = await stream(step, { model, params }, (part) => loop.write(step, chunkOfPart(part, tools)))
          loop.write(step, { type: 'finish-step' })
          return read
        })
        loop.takeToolCalls(toolCallIdsOf(parts))
        return { stream: streamOf(parts) }
      },
    },
  })
}
