import type { ModelUsage } from '../../sdk/context.ts'
import type { Cancellation } from '../cancellation.ts'
import { notify } from '../diagnostics/recorder.ts'
import type { CallFacts } from '../diagnostics/records.ts'
import type { StepProgress } from '../durable.ts'
import { AgentError, kindOf, listNames, ModelError, quote } from '../errors.ts'
import type { SavedAnswer } from '../saved-run.ts'
import type { CallResult, Visit } from '../visit.ts'
import { NOTHING_SPENT, RunBudget } from './budget.ts'
import type { InstalledModel, ModelSet } from './installed.ts'
import { UsageMeter } from './meter.ts'
import type { CallText, TextStream } from './text-stream.ts'
import { type InstalledTransport, toMessages } from './transport.ts'
import type { CallOrigin, Message } from './types.ts'

export type ModelResult<Value> = CallResult<Value, { modelId: string; transportId?: string } & CallFacts>

export interface ErasedRequest {
  input: unknown
  modelId?: string
  transport?: string | { id: string }
  signal?: AbortSignal
}

interface Prompt {
  model: InstalledModel
  transport: InstalledTransport | undefined
  messages: Message[]
}

export interface RunnerSettings {
  runId: string
  models: ModelSet
  /** The run's choice, which beats the default. */
  modelId: string | undefined
  maxModelCalls: number
  progress: StepProgress | undefined
  textStream: TextStream | undefined
}

/** Makes one run's model calls, for all of its nodes. */
export class ModelRunner {
  readonly budget: RunBudget
  readonly #settings: RunnerSettings

  constructor(settings: RunnerSettings) {
    this.#settings = settings
    this.budget = new RunBudget(settings.maxModelCalls, settings.progress?.spending ?? NOTHING_SPENT)
  }

  select(modelId: string | undefined): InstalledModel {
    return this.#settings.models.select(modelId ?? this.#settings.modelId)
  }

  compose(request: ErasedRequest): Prompt {
    const model = this.select(request.modelId)
    const transport = request.transport === undefined ? undefined : findTransport(model, request.transport)
    return { model, transport, messages: transport ? transport.encode(request.input) : toMessages(request.input) }
  }

  async invoke(visit: Visit, request: ErasedRequest): Promise<ModelResult<unknown>> {
    visit.cancellation.check()
    const { progress, runId, textStream } = this.#settings
    const prompt = this.compose(request)
    const { model, transport, messages } = prompt
    const subject = transport ? { modelId: model.id, transportId: transport.id } : { modelId: model.id }
    const call = { input: messages, signal: request.signal }
    const decode = (text: string) => (transport ? transport.decode(text) : text)

    const output = visit.open ? textStream?.begin({ nodeId: visit.place.nodeId, ...subject }) : undefined
    const key = progress?.keyOf([visit.place.visit, subject, messages]) ?? ''
    const saved = progress?.takeAnswer(key)
    if (saved) {
      return visit.call(subject, { ...call, replayed: true }, ({ facts }) => {
        if (saved.usage) facts.usage = saved.usage
        output?.write(saved.text)
        output?.end(saved.text)
        if (saved.error) throw new ModelError(saved.error.code, saved.error.message, { text: saved.text })
        return decode(saved.text)
      })
    }

    this.budget.checkRoom(model)
    const origin = { runId, nodeId: visit.place.nodeId, modelId: model.id }
    let begun: { facts: CallFacts; meter: UsageMeter; end(usage?: ModelUsage): void } | undefined
    let answer: SavedAnswer | undefined
    let accepted = false
    try {
      return await visit.call(subject, { ...call, onEnd: () => begun?.meter.close() }, async (inFlight) => {
        const { facts, cancellation } = inFlight
        const meter = new UsageMeter(inFlight, model.id, [messages, transport?.responseFormat])
        // Spent in the same tick as the provider is called, so that calls made at once cannot overdraw.
        begun = { facts, meter, end: this.budget.spend(model) }
        const text = await streamText(prompt, cancellation, meter, origin, output).catch((error: unknown) => {
          // It was paid for, and a node may go on with its text.
          if (error instanceof ModelError && !error.isRetryable) {
            meter.finish()
            answer = { key, text: error.text, usage: facts.usage, error: { code: error.code, message: error.message } }
          }
          throw error
        })
        answer = { key, text, usage: facts.usage }
        const value = await decode(text)
        accepted = true
        return value
      })
    } finally {
      if (begun) {
        const { usage } = begun.facts
        begun.end(usage)
        output?.end(answer?.text)
        if (usage) notify(model.onUsage, { ...origin, usage })
        await progress?.saveCall(this.budget.spending, answer, accepted)
      }
    }
  }
}

async function streamText(
  prompt: Prompt,
  cancellation: Cancellation,
  meter: UsageMeter,
  origin: CallOrigin,
  output: CallText | undefined,
): Promise<string> {
  const { model, transport, messages } = prompt
  const options = { signal: cancellation.signal, reportUsage: meter.report, responseFormat: transport?.responseFormat }
  let whole = ''
  for await (const text of model.stream(messages, options)) {
    meter.receive(String(text))
    cancellation.check()
    if (typeof text !== 'string') {
      throw new AgentError(
        'MODEL_OUTPUT',
        `The provider of model ${quote(model.id)} must stream strings, but sent ${kindOf(text)}.`,
      )
    }
    whole += text
    output?.write(text)
    notify(model.onText, { ...origin, text })
  }
  // A provider may answer an abort by ending its stream early, and half an answer is no answer.
  cancellation.check()
  meter.finish()
  return whole
}

function findTransport(model: InstalledModel, wanted: string | { id: string }): InstalledTransport {
  const id = typeof wanted === 'string' ? wanted : wanted.id
  const transport = model.transports.get(id)
  if (transport && (typeof wanted === 'string' || transport.source === wanted)) return transport
  const fix = transport
    ? 'Another object is registered under that id: pass that one, or the id.'
    : `Add it to the model's transports; registered: ${listNames(model.transports.keys())}.`
  throw new AgentError(
    'UNKNOWN_TRANSPORT',
    `Transport ${quote(id)} is not registered on model ${quote(model.id)}. ${fix}`,
  )
}
