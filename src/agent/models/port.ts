import { AgentError, blameNode } from '../errors.ts'
import type { Visit } from '../visit.ts'
import type { ModelBudget, UsageTotals } from './budget.ts'
import type { ErasedRequest, ModelResult, ModelRunner } from './runner.ts'
import type { ModelInput, Transport } from './types.ts'

const CHARACTERS_PER_TOKEN = 4

interface CallOptions {
  /** Beats the run's `modelId`, which beats the default. */
  modelId?: string
  /** Ends this call only. The run's own cancellation and deadline still apply. */
  signal?: AbortSignal
}

export interface ModelCaller {
  invoke(request: { input: ModelInput; transport?: undefined } & CallOptions): Promise<ModelResult<string>>
  invoke<Output, Input>(
    request: { input: NoInfer<Input>; transport: Transport<Output, Input> } & CallOptions,
  ): Promise<ModelResult<Output>>
  invoke<Output = unknown>(request: { input: unknown; transport: string } & CallOptions): Promise<ModelResult<Output>>
}

export interface Measurement {
  characters: number
  /** By the model's `countTokens`, or else an estimate. */
  tokens: number
  maxInputTokens?: number
  /** True when the model has no `maxInputTokens`. */
  fits: boolean
}

/** Measures any number of candidates, then makes at most one call. */
export interface PreparedCall extends ModelCaller {
  /** Measures the messages as they would be sent, a transport's additions included. Spends nothing. */
  measure(candidate: Omit<ErasedRequest, 'signal'>): Measurement
}

export interface ModelPort extends ModelCaller {
  prepare(options?: { modelId?: string }): PreparedCall
  budget(modelId?: string): ModelBudget
  usage(): UsageTotals
}

export function modelPort(visit: Visit, runner: () => ModelRunner): ModelPort {
  const { nodeId } = visit.place

  async function invoke(request: ErasedRequest): Promise<ModelResult<unknown>> {
    try {
      return await runner().invoke(visit, request)
    } catch (error) {
      throw blameNode(error, nodeId)
    }
  }

  function prepare(options: { modelId?: string } = {}) {
    let used = false
    const withModel = (request: ErasedRequest): ErasedRequest => {
      if (!used) return { ...request, modelId: request.modelId ?? options.modelId }
      throw new AgentError('HANDLE_USED', 'This prepared call has been made. Call model.prepare() again.', { nodeId })
    }
    return {
      measure(candidate: ErasedRequest): Measurement {
        const { model, messages } = runner().compose(withModel(candidate))
        const characters = messages.reduce((sum, message) => sum + message.content.length, 0)
        const tokens = model.countTokens?.(messages) ?? Math.ceil(characters / CHARACTERS_PER_TOKEN)
        const { maxInputTokens } = model
        return { characters, tokens, maxInputTokens, fits: maxInputTokens === undefined || tokens <= maxInputTokens }
      },
      async invoke(request: ErasedRequest) {
        const call = withModel(request)
        used = true
        return invoke(call)
      },
    }
  }

  return {
    invoke,
    prepare,
    budget: (modelId) => runner().budget.of(runner().select(modelId)),
    usage: () => runner().budget.totals,
  } as ModelPort
}
