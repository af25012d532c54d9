/** One request to a model, inside its step: it is charged, and it ends with a whole answer or throws. */
import type {
  LanguageModelV4,
  LanguageModelV4CallOptions,
  LanguageModelV4GenerateResult,
  LanguageModelV4StreamPart,
} from '@ai-sdk/provider'
import { ModelError } from '../agent/errors.ts'
import { type Ending, errorOf } from '../agent/models/ai-sdk-errors.ts'
import { countsOf } from '../agent/models/ai-sdk-usage.ts'
import { UsageMeter } from '../agent/models/meter.ts'
import type { AttemptContext, ModelUsage } from '../sdk/context.ts'
import { StepFailure } from '../sdk/errors.ts'
import { statusOf } from '../sdk/execute/fault-signs.ts'
import { appendJoined } from './parts.ts'

type Part = LanguageModelV4StreamPart

export interface ModelRequest {
  model: LanguageModelV4
  params: LanguageModelV4CallOptions
}

/** The request is left out, since it would store the whole conversation again with each call. So are headers. */
export function generate(step: AttemptContext, request: ModelRequest): Promise<LanguageModelV4GenerateResult> {
  return metered(step, request, async (meter) => {
    const { request: _request, response, ...answer } = await request.model.doGenerate(request.params)
    meter.report({ ...namesOf(request.model, response?.modelId), ...countsOf(answer.usage, answer.providerMetadata) })
    meter.finish()
    return { ...answer, response: { id: response?.id, modelId: response?.modelId, timestamp: response?.timestamp } }
  })
}

/** Gives `onPart` each part as it comes, and resolves to them all, with the deltas of a block joined. */
export function stream(step: AttemptContext, request: ModelRequest, onPart: (part: Part) => void): Promise<Part[]> {
  return metered(step, request, async (meter) => {
    const { stream, response } = await request.model.doStream(request.params)
    const ending: Ending = { text: '', errors: [], headers: response?.headers }
    const parts: Part[] = []
    let names = namesOf(request.model, undefined)
    // Read on past an error part: the usage that follows it was still billed.
    for await (const part of partsUntilBroken(stream, ending)) {
      request.params.abortSignal?.throwIfAborted()
      if ('delta' in part && part.delta !== '') {
        meter.report(names)
        meter.receive(part.delta)
      }
      if (part.type === 'response-metadata') names = namesOf(request.model, part.modelId)
      if (part.type === 'error') ending.errors.push(part.error)
      if (part.type === 'finish') {
        ending.finishReason = part.finishReason
        const counts = countsOf(part.usage, part.providerMetadata)
        if (counts) meter.report({ ...names, ...counts })
      }
      if (ending.errors.length > 0 || part.type === 'ping') continue
      onPart(part)
      appendJoined(parts, part)
    }
    request.params.abortSignal?.throwIfAborted()
    // An answer that was cut at a limit, refused or is a tool call is an answer, and the AI SDK's to judge.
    const error = errorOf(ending)
    if (error && (!(error instanceof ModelError) || error.isRetryable)) throw error
    meter.report(names)
    meter.finish()
    return parts
  })
}

/** The AI SDK appends the API's name to the provider's, as in `openai.chat`. */
function namesOf({ modelId, provider }: LanguageModelV4, answeredAs: string | undefined): ModelUsage {
  return { model: answeredAs || modelId, requestModel: modelId, provider: provider.split('.')[0] }
}

async function* partsUntilBroken(stream: ReadableStream<Part>, ending: Ending): AsyncGenerator<Part> {
  try {
    yield* stream
  } catch (cause) {
    // With a status or a class of its own, as from a middleware, it is no broken connection.
    if (cause instanceof StepFailure || statusOf(cause)) throw cause
    ending.readFailure = cause
  }
}

function metered<Answer>(
  step: AttemptContext,
  { model, params }: ModelRequest,
  call: (meter: UsageMeter) => Promise<Answer>,
): Promise<Answer> {
  const { modelId } = model
  return step.withSpan(
    modelId,
    async (span) => {
      const meter = new UsageMeter({ facts: {}, span }, modelId, textSent(params))
      // At once, since a step that is stopped may end before its request does.
      const close = (): void => meter.close()
      step.signal.addEventListener('abort', close)
      try {
        return await call(meter)
      } finally {
        step.signal.removeEventListener('abort', close)
        if (!step.signal.aborted) close()
      }
    },
    { kind: 'model' },
  )
}

/** For the estimate of a call that breaks off. A file's size says nothing of its tokens. */
function textSent({ prompt, tools }: LanguageModelV4CallOptions): object {
  const parts = prompt.flatMap(({ content }): unknown[] =>
    typeof content === 'string' ? [content] : content.filter(({ type }) => type !== 'file'),
  )
  return { parts, tools }
}
