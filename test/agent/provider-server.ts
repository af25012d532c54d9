import { createAnthropic } from '@ai-sdk/anthropic'
import { createOpenAI } from '@ai-sdk/openai'
import { fromAiSdk } from 'stepward/agent'
import { onTestFinished } from 'vitest'
import { startModelServer } from './model-server.ts'

// Every API's answers count 1,000 input tokens, 800 of them cached, and 50 output tokens, 20 of them reasoning.

const chunk = (delta, finish_reason = null) => ({
  model: 'gpt-4o-2024-08-06',
  choices: [{ index: 0, delta, finish_reason }],
})
const chatEnd = (reason) => [
  chunk({}, reason),
  {
    choices: [],
    usage: {
      prompt_tokens: 1000,
      completion_tokens: 50,
      prompt_tokens_details: { cached_tokens: 800 },
      completion_tokens_details: { reasoning_tokens: 20 },
    },
  },
]
const chat = {
  name: 'OpenAI chat',
  names: { model: 'gpt-4o-2024-08-06', provider: 'openai' },
  model: (options) => createOpenAI(options).chat('gpt-4o'),
  formatOf: (body) => body.response_format && { type: body.response_format.type, ...body.response_format.json_schema },
  start: [chunk({ role: 'assistant', content: '' })],
  text: (content) => [chunk({ content })],
  stop: chatEnd('stop'),
  length: chatEnd('length'),
  filter: chatEnd('content_filter'),
  refusal: (refusal) => [chunk({ refusal }), ...chatEnd('stop')],
  toolCall: [
    chunk({ tool_calls: [{ index: 0, id: 'c', type: 'function', function: { name: 'find', arguments: '{}' } }] }),
    ...chatEnd('tool_calls'),
  ],
  overloaded: [{ error: { message: 'Try later', type: 'server_error' } }],
  invalid: [{ error: { message: 'Bad prompt', type: 'invalid_request_error' } }],
}

const responseEnd = (reason = undefined) => [
  {
    type: reason ? 'response.incomplete' : 'response.completed',
    response: {
      incomplete_details: reason && { reason },
      usage: {
        input_tokens: 1000,
        output_tokens: 50,
        input_tokens_details: { cached_tokens: 800 },
        output_tokens_details: { reasoning_tokens: 20 },
      },
    },
  },
]
const item = (phase, fields) => ({
  type: `response.output_item.${phase}`,
  output_index: 0,
  item: { id: 'i', ...fields },
})
const functionCall = { type: 'function_call', call_id: 'c', name: 'find', arguments: '{}', status: 'completed' }
const responseError = (code, message) => [{ type: 'error', sequence_number: 3, error: { type: code, code, message } }]
const responses = {
  name: 'OpenAI responses',
  names: chat.names,
  model: (options) => createOpenAI(options).responses('gpt-4o'),
  formatOf: (body) => body.text?.format,
  start: [{ type: 'response.created', response: { id: 'r', created_at: 1, model: chat.names.model } }],
  text: (delta) => [item('added', { type: 'message' }), { type: 'response.output_text.delta', item_id: 'i', delta }],
  stop: responseEnd(),
  length: responseEnd('max_output_tokens'),
  filter: responseEnd('content_filter'),
  refusal: (delta) => [
    item('added', { type: 'message' }),
    { type: 'response.refusal.delta', item_id: 'i', output_index: 0, delta },
    ...responseEnd(),
  ],
  toolCall: [item('added', functionCall), item('done', functionCall), ...responseEnd()],
  overloaded: responseError('server_error', 'Try later'),
  invalid: responseError('invalid_prompt', 'Bad prompt'),
}

const messageEnd = (stop_reason) => [
  { type: 'content_block_stop', index: 0 },
  {
    type: 'message_delta',
    delta: { stop_reason },
    usage: { output_tokens: 50, output_tokens_details: { thinking_tokens: 20 } },
  },
  { type: 'message_stop' },
]
export const messageStart = (usage) => ({
  type: 'message_start',
  message: { id: 'm', role: 'assistant', model: 'claude-sonnet-4-5-20250929', usage },
})
export const anthropic = {
  name: 'Anthropic',
  names: { model: 'claude-sonnet-4-5-20250929', provider: 'anthropic' },
  model: (options) => createAnthropic(options)('claude-sonnet-4-5'),
  // The provider asks for a recursive schema as the input of a tool.
  formatOf: (body) => body.output_config?.format ?? (body.tools && { schema: body.tools[0].input_schema }),
  jsonTool: (partial_json) => [
    { type: 'content_block_start', index: 0, content_block: { type: 'tool_use', id: 'c', name: 'json', input: {} } },
    { type: 'content_block_delta', index: 0, delta: { type: 'input_json_delta', partial_json } },
    ...messageEnd('tool_use'),
  ],
  start: [messageStart({ input_tokens: 200, cache_read_input_tokens: 800 })],
  text: (text) => [
    { type: 'content_block_start', index: 0, content_block: { type: 'text', text: '' } },
    { type: 'content_block_delta', index: 0, delta: { type: 'text_delta', text } },
  ],
  stop: messageEnd('end_turn'),
  length: messageEnd('max_tokens'),
  filter: messageEnd('refusal'),
  refusal: (text) => [...anthropic.text(text), ...messageEnd('refusal')],
  toolCall: [
    { type: 'content_block_start', index: 0, content_block: { type: 'tool_use', id: 'c', name: 'find', input: {} } },
    ...messageEnd('tool_use'),
  ],
  overloaded: [{ type: 'error', error: { type: 'overloaded_error', message: 'Try later' } }],
  invalid: [{ type: 'error', error: { type: 'invalid_request_error', message: 'Bad prompt' } }],
}

export const APIS = [chat, responses, anthropic]

/** The real provider of an API, against a local server. Each request gets the next reply: events, or a function. */
export async function serve(api, ...replies) {
  const server = await startModelServer((_, reply) => {
    const next = replies[Math.min(server.requests.length, replies.length) - 1]
    if (typeof next === 'function') return next(reply)
    for (const event of next) reply.send(event)
    reply.response.end()
  })
  onTestFinished(server.stop)
  return { server, provider: fromAiSdk(api.model({ baseURL: server.url, apiKey: 'test' })) }
}

export const whole = (api, text) => [...api.start, ...api.text(text), ...api.stop]
