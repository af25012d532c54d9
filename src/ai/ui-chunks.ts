/** What a model call shows in the run's stream, in the AI SDK's format for a chat's page. */
import type { LanguageModelV4Prompt, LanguageModelV4StreamPart } from '@ai-sdk/provider'
import type { ToolSet, UIMessageChunk } from 'ai'
import { base64Of } from '../agent/stored-values.ts'
import type { ToolLoop } from './tool-loop.ts'

function parsedInput(text: string): unknown {
  try {
    return JSON.parse(text.trim() || '{}')
  } catch {
    // The AI SDK tells the model what is wrong with it.
    return text
  }
}

export function chunkOfPart(part: LanguageModelV4StreamPart, tools: ToolSet): UIMessageChunk | undefined {
  switch (part.type) {
    case 'text-start':
    case 'text-delta':
    case 'text-end':
    case 'reasoning-start':
    case 'reasoning-delta':
    case 'reasoning-end':
    case 'custom':
      return part
    case 'tool-input-start': {
      const { id, ...fields } = part
      return { ...fields, toolCallId: id, dynamic: part.dynamic || tools[part.toolName]?.type === 'dynamic' }
    }
    case 'tool-input-delta':
      return { type: part.type, toolCallId: part.id, inputTextDelta: part.delta }
    case 'tool-call': {
      const dynamic = part.dynamic || tools[part.toolName]?.type === 'dynamic'
      return { ...part, type: 'tool-input-available', input: parsedInput(part.input), dynamic }
    }
    case 'tool-result': {
      const { toolCallId, providerMetadata, result, preliminary } = part
      const call = { toolCallId, providerMetadata, providerExecuted: true }
      return part.isError
        ? { ...call, type: 'tool-output-error', errorText: textOf(result) }
        : { ...call, type: 'tool-output-available', output: result, preliminary }
    }
    case 'file':
    case 'reasoning-file': {
      const { type, data, mediaType, providerMetadata } = part
      const url = data.type === 'url' ? String(data.url) : `data:${mediaType};base64,${base64Of(data.data)}`
      return { type, url, mediaType, providerMetadata }
    }
    case 'source': {
      const { id: sourceId, sourceType: _sourceType, ...fields } = part
      return { ...fields, sourceId, type: `source-${part.sourceType}` } as UIMessageChunk
    }
    default:
      return undefined
  }
}

const textOf = (value: unknown): string => (typeof value === 'string' ? value : JSON.stringify(value))

/** A call that failed, was denied or had bad input has no step that wrote its result. The next prompt says how it ended. */
export function chunksOfOpenCalls(prompt: LanguageModelV4Prompt, open: ToolLoop['openCalls']): UIMessageChunk[] {
  const results = prompt.findLast((message) => message.role === 'tool')?.content ?? []
  return results.flatMap((result): UIMessageChunk[] => {
    if (result.type !== 'tool-result' || !open.has(result.toolCallId)) return []
    const { toolCallId, output } = result
    if (output.type === 'error-text' || output.type === 'error-json')
      return [{ type: 'tool-output-error', toolCallId, errorText: textOf(output.value) }]
    if (output.type !== 'execution-denied') return []
    const { approvalId } = open.get(toolCallId) ?? {}
    const denied: UIMessageChunk = { type: 'tool-output-denied', toolCallId }
    return approvalId
      ? [{ type: 'tool-approval-response', approvalId, approved: false, reason: output.reason }, denied]
      : [denied]
  })
}
