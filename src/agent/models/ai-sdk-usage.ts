import type { ModelUsage } from '../../sdk/context.ts'

/** Version 2 of the interface has flat counts. Later versions nest them, and their totals include every part. */
export interface AiSdkUsage {
  inputTokens?: number | { total?: number; cacheRead?: number; cacheWrite?: number }
  outputTokens?: number | { total?: number; reasoning?: number }
  totalTokens?: number
  cachedInputTokens?: number
  reasoningTokens?: number
}

export interface ProviderMetadata {
  anthropic?: {
    cacheCreationInputTokens?: number | null
    usage?: { cache_creation?: { ephemeral_1h_input_tokens?: number } | null } | null
  }
  bedrock?: { usage?: { cacheWriteInputTokens?: number } }
}

/** One call's counts, or `undefined` if it has none. Servers that do not count often send zeros, and no real call is empty. */
export function countsOf(usage: AiSdkUsage, metadata: ProviderMetadata = {}): ModelUsage | undefined {
  const { total: inputTokens, cacheRead, cacheWrite } = inputOf(usage, metadata)
  const { total: outputTokens, reasoning } = outputOf(usage)
  if (!inputTokens && !outputTokens) return undefined
  // Anthropic charges more for the part of a cache write that is kept for an hour.
  const keptAnHour = metadata.anthropic?.usage?.cache_creation?.ephemeral_1h_input_tokens
  return {
    inputTokens,
    outputTokens,
    ...((cacheRead || cacheWrite) && {
      inputDetails: {
        ...(cacheRead && { cacheRead }),
        ...(cacheWrite && { cacheWrite }),
        ...(keptAnHour && { cache_write_1h: keptAnHour }),
      },
    }),
    ...(reasoning && { outputDetails: { reasoning } }),
  }
}

function inputOf({ inputTokens, cachedInputTokens: cacheRead }: AiSdkUsage, { anthropic, bedrock }: ProviderMetadata) {
  if (typeof inputTokens === 'object') return inputTokens
  if (!anthropic && !bedrock) return { total: inputTokens, cacheRead }
  // In version 2 these providers count cached tokens beside the input.
  const cacheWrite = anthropic?.cacheCreationInputTokens ?? bedrock?.usage?.cacheWriteInputTokens ?? 0
  return { total: (inputTokens ?? 0) + (cacheRead ?? 0) + cacheWrite, cacheRead, cacheWrite }
}

function outputOf({ inputTokens, outputTokens, totalTokens, reasoningTokens: reasoning = 0 }: AiSdkUsage) {
  if (typeof outputTokens === 'object') return outputTokens
  // In version 2 some providers, such as Google, count reasoning beside the output. Their total shows it.
  const withReasoning = (outputTokens ?? 0) + reasoning
  return { total: totalTokens === Number(inputTokens) + withReasoning ? withReasoning : outputTokens, reasoning }
}
