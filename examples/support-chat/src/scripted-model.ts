// Not a language model: a few fixed rules, so that the chat can be tried with no key.
import type { LanguageModelV4, LanguageModelV4Prompt, LanguageModelV4StreamPart } from '@ai-sdk/provider'
import { simulateReadableStream } from 'ai'

type Move = string | { toolName: string; order: string }

const HELP =
  'I am a script, not a language model. Ask me where order A-1 or A-2 is, or ask me to refund one of them. ' +
  'While I write, you can reload this page, press Stop, or kill the server and start it again.'

function nextMove(prompt: LanguageModelV4Prompt): Move {
  const question = JSON.stringify(prompt.findLast(({ role }) => role === 'user')?.content)
  const order = question.match(/\bA-\d+/i)?.[0].toUpperCase()
  if (!order) return HELP
  const last = prompt.at(-1)
  const result = last?.role === 'tool' ? last.content.find((part) => part.type === 'tool-result') : undefined
  if (!result) return { toolName: 'lookUpOrder', order }
  const { toolName, output } = result
  if (output.type === 'execution-denied') return `I am sorry, the refund for ${order} was not approved.`
  if (output.type !== 'json') return `I am sorry, that did not work for order ${order}.`
  const { item, status, refundedUsd } = Object(output.value)
  if (toolName === 'refund') return `Done. $${refundedUsd} for order ${order} is on its way back to you.`
  return /refund/i.test(question) ? { toolName: 'refund', order } : `Your ${item} has been ${status}.`
}

function partsOf(move: Move): LanguageModelV4StreamPart[] {
  if (typeof move !== 'string') {
    const { toolName, ...input } = move
    return [{ type: 'tool-call', toolCallId: crypto.randomUUID(), toolName, input: JSON.stringify(input) }]
  }
  const words = move.split(/(?= )/).map((delta) => ({ type: 'text-delta' as const, id: '0', delta }))
  return [{ type: 'text-start', id: '0' }, ...words, { type: 'text-end', id: '0' }]
}

const tokensIn = (value: unknown): number => Math.ceil(JSON.stringify(value).length / 4)

export const scriptedModel: LanguageModelV4 = {
  specificationVersion: 'v4',
  provider: 'script',
  modelId: 'scripted',
  supportedUrls: {},
  doGenerate: () => Promise.reject(new Error('The scripted model only streams.')),
  async doStream({ prompt }) {
    const move = nextMove(prompt)
    const finish: LanguageModelV4StreamPart = {
      type: 'finish',
      finishReason: { unified: typeof move === 'string' ? 'stop' : 'tool-calls', raw: undefined },
      usage: {
        inputTokens: { total: tokensIn(prompt), noCache: undefined, cacheRead: undefined, cacheWrite: undefined },
        outputTokens: { total: tokensIn(move), text: undefined, reasoning: undefined },
      },
    }
    return { stream: simulateReadableStream({ chunks: [...partsOf(move), finish], chunkDelayInMs: 100 }) }
  },
}
