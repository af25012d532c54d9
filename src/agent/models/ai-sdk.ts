import type { ModelUsage } from '../../sdk/context.ts'
import { AgentError, kindOf } from '../errors.ts'
import type { Message, ModelProvider } from './types.ts'

// The AI SDK's language model interface, versions 2 to 4, as far as it is used here. It is described rather than
// imported so that the package's types also compile where the AI SDK is not installed.
export interface AiSdkLanguageModel {
  readonly provider: string
  readonly modelId: string
  doStream(options: { prompt: unknown }): PromiseLike<{ stream: ReadableStream<{ type: string }> }>
}

type StreamPart =
  | { type: 'text-delta'; delta: string }
  | { type: 'finish'; usage: AiSdkUsage; finishReason: string | { unified: string } }
  | { type: 'error'; error: unknown }

interface AiSdkUsage {
  inputTokens?: number | { total?: number; cacheRead?: number; cacheWrite?: number }
  outputTokens?: number | { total?: number; reasoning?: number }
  cachedInputTokens?: number
  reasoningTokens?: number
}

/** The model's own call settings: `temperature`, `maxOutputTokens`, `headers`, `providerOptions` and so on. */
export type AiSdkSettings<Model extends AiSdkLanguageModel> = Omit<
  Parameters<Model['doStream']>[0],
  'prompt' | 'abortSignal' | 'responseFormat' | 'tools' | 'toolChoice'
>

/**
 * Turns a Vercel AI SDK language model into a provider. One call is one request: nothing is retried behind the budget's back.
 *
 * @example model: { provider: fromAiSdk(openai('gpt-4o'), { temperature: 0 }), maxCalls: 4 }
 */
export function fromAiSdk<Model extends AiSdkLanguageModel>(
  model: Model,
  settings?: AiSdkSettings<Model>,
): ModelProvider {
  if (typeof model?.doStream !== 'function') {
    const message = `fromAiSdk takes a language model, such as openai('gpt-4o') or gateway('openai/gpt-4o'), but got ${kindOf(model)}.`
    throw new AgentError('INVALID_ARGUMENT', message)
  }
  const fixed = { ...settings }
  return {
    async *stream(messages, { signal, reportUsage, responseFormat }) {
      const options = { ...fixed, prompt: messages.map(toPromptMessage), abortSignal: signal, responseFormat }
      const { stream } = await model.doStream(options)
      const errors: unknown[] = []
      // Read on past an error part: the usage that follows it was still billed.
      for await (const part of stream as ReadableStream<StreamPart>) {
        if (part.type === 'text-delta' && errors.length === 0) yield part.delta
        if (part.type === 'error') errors.push(part.error)
        if (part.type !== 'finish') continue
        const usage = toUsage(model, part.usage)
        if (usage) reportUsage(usage)
        const reason = typeof part.finishReason === 'string' ? part.finishReason : part.finishReason.unified
        if (reason === 'error') errors.push('the stream ended with an error')
      }
      if (errors.length > 0) throw toError(errors[0])
    },
  }
}

function toPromptMessage({ role, content }: Message) {
  return { role, content: role === 'system' ? content : [{ type: 'text', text: content }] }
}

function toError(cause: unknown): Error {
  if (cause instanceof Error) return cause
  return new Error(`The model failed: ${typeof cause === 'string' ? cause : JSON.stringify(cause)}`, { cause })
}

function toUsage(model: AiSdkLanguageModel, usage: AiSdkUsage): ModelUsage | undefined {
  const { inputTokens, outputTokens } = usage
  const {
    total: input,
    cacheRead,
    cacheWrite,
  } = typeof inputTokens === 'object' ? inputTokens : { total: inputTokens, cacheRead: usage.cachedInputTokens }
  const { total: output, reasoning } =
    typeof outputTokens === 'object' ? outputTokens : { total: outputTokens, reasoning: usage.reasoningTokens }
  if (input === undefined && output === undefined) return undefined
  return {
    model: model.modelId,
    // The AI SDK appends the API's name, as in `openai.chat`.
    provider: model.provider.split('.')[0],
    inputTokens: input,
    outputTokens: output,
    ...((cacheRead || cacheWrite) && { inputDetails: { cacheRead, cacheWrite } }),
    ...(reasoning && { outputDetails: { reasoning } }),
  }
}
