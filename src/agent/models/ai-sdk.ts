import { AgentError, kindOf } from '../errors.ts'
import { type Ending, errorOf, type FinishReason } from './ai-sdk-errors.ts'
import { type AiSdkUsage, countsOf, type ProviderMetadata } from './ai-sdk-usage.ts'
import { toStrictFormat } from './strict-format.ts'
import type { Message, ModelProvider } from './types.ts'

// The AI SDK's language model interface, versions 2 to 4, as far as it is used here. It is described rather than
// imported so that the package's types also compile where the AI SDK is not installed.
export interface AiSdkLanguageModel {
  readonly provider: string
  readonly modelId: string
  doStream(options: { prompt: unknown }): PromiseLike<{
    stream: ReadableStream<{ type: string }>
    response?: { headers?: Record<string, string> }
  }>
}

type StreamPart =
  | { type: 'response-metadata'; modelId?: string }
  | { type: 'text-delta'; delta: string }
  | { type: 'reasoning-start' | 'tool-input-start' }
  | { type: 'tool-call'; providerExecuted?: boolean }
  | { type: 'finish'; usage: AiSdkUsage; finishReason: FinishReason; providerMetadata?: ProviderMetadata }
  | { type: 'error'; error: unknown }

/** The model's own call settings: `temperature`, `maxOutputTokens`, `headers`, `providerOptions` and so on. */
export type AiSdkSettings<Model extends AiSdkLanguageModel> = Omit<
  Parameters<Model['doStream']>[0],
  'prompt' | 'abortSignal' | 'responseFormat' | 'tools' | 'toolChoice'
>

/**
 * Turns a Vercel AI SDK language model into a provider. One call is one request: nothing is retried behind the budget's
 * back. Anything but a whole answer in text throws a `ModelError`.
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
      const options = {
        ...fixed,
        prompt: messages.map(toPromptMessage),
        abortSignal: signal,
        responseFormat: responseFormat && toStrictFormat(responseFormat),
      }
      const { stream, response } = await model.doStream(options)
      // The AI SDK appends the API's name, as in `openai.chat`.
      const names = { model: model.modelId, requestModel: model.modelId, provider: model.provider.split('.')[0] }
      const ending: Ending = { text: '', errors: [], headers: response?.headers }
      try {
        // Read on past an error part: the usage that follows it was still billed.
        for await (const part of stream as ReadableStream<StreamPart>) {
          if (isOutput(part)) reportUsage(names)
          if (part.type === 'response-metadata') names.model = part.modelId || names.model
          else if (part.type === 'tool-call') ending.calledTool ||= !part.providerExecuted
          else if (part.type === 'error') ending.errors.push(part.error)
          else if (part.type === 'text-delta' && ending.errors.length === 0) {
            ending.text += part.delta
            yield part.delta
          } else if (part.type === 'finish') {
            ending.finishReason = part.finishReason
            const counts = countsOf(part.usage, part.providerMetadata)
            if (counts) reportUsage({ ...names, ...counts })
          }
        }
      } catch (cause) {
        signal.throwIfAborted()
        ending.readFailure = cause
      }
      const error = errorOf(ending)
      if (!error) return
      // A model that ran to its end was billed for its input, even if it wrote nothing.
      if (ending.errors.length === 0 && !error.isRetryable) reportUsage(names)
      throw error
    },
  }
}

function isOutput(part: StreamPart): boolean {
  if (part.type === 'text-delta') return part.delta !== ''
  return part.type === 'reasoning-start' || part.type === 'tool-input-start' || part.type === 'tool-call'
}

function toPromptMessage({ role, content }: Message) {
  return { role, content: role === 'system' ? content : [{ type: 'text', text: content }] }
}
