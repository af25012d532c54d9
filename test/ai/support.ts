import { tool } from 'ai'
import { z } from 'zod'
import { workflow } from '../../src/sdk/index.ts'
import { handleRequest } from '../../src/server/router.ts'
import { engineWith } from '../embedded/engine.ts'

export const VARIABLES = {
  STEPWARD_ADMIN_KEY: 'admin-key-for-tests',
  STEPWARD_PUBLIC_URL: 'https://engine.test',
  // A call of the model below costs $0.01.
  STEPWARD_PRICES: '{ "fake": { "input": 50, "output": 500 } }',
}

const USAGE = { inputTokens: { total: 100 }, outputTokens: { total: 10 } }

export const say = (...words) => [
  { type: 'text-start', id: '0' },
  ...words.map((word) => (typeof word === 'string' ? { type: 'text-delta', id: '0', delta: word } : word)),
  { type: 'text-end', id: '0' },
]
export const call = (toolName, input = {}, toolCallId = `call-${toolName}`) => ({
  type: 'tool-call',
  toolCallId,
  toolName,
  input: JSON.stringify(input),
})
export const fault = (statusCode) => () => {
  throw Object.assign(new Error(`HTTP ${statusCode}`), { statusCode })
}
export const never = () => new Promise(() => {})

/** Each request gets the next reply: a list of parts. A function among them is awaited, and may throw or hang. */
export function fakeModel(...replies) {
  const requests = []
  async function* partsOf(params) {
    const reply = replies[Math.min(requests.push(params), replies.length) - 1]
    for (const part of reply) {
      if (typeof part === 'function') await part(params)
      else yield part
    }
    const unified = reply.some(({ type }) => type === 'tool-call') ? 'tool-calls' : 'stop'
    yield { type: 'finish', finishReason: { unified, raw: unified }, usage: USAGE }
  }
  return {
    specificationVersion: 'v4',
    provider: 'test',
    modelId: 'fake',
    supportedUrls: {},
    requests,
    /** What the newest request was told of the tool calls before it. */
    results: () =>
      requests
        .at(-1)
        .prompt.findLast(({ role }) => role === 'tool')
        .content.map(({ output }) => output),
    doStream: async (params) => ({ stream: ReadableStream.from(partsOf(params)) }),
    async doGenerate(params) {
      const parts = await Array.fromAsync(partsOf(params))
      const { type: _type, ...finish } = parts.pop()
      const text = parts.flatMap(({ delta }) => delta ?? []).join('')
      const content = [...(text ? [{ type: 'text', text }] : []), ...parts.filter(({ type }) => !/^text-/.test(type))]
      return { ...finish, content, warnings: [] }
    },
  }
}

export const toolOf = (execute, more = {}) => tool({ inputSchema: z.looseObject({}), execute, ...more })

/** The engine in memory with this body in its Worker, and one run of it. */
export async function start(body, limits = undefined) {
  const flow = workflow({ id: 'flow', limits }).agent('chat', body).output('${steps.chat.output}')
  const engine = engineWith([flow], {}, { variables: VARIABLES })
  const id = await engine.start('flow')
  const events = async () => (await engine.get(`/runs/${id}/stream?follow=false`)).events
  return {
    engine,
    id,
    events,
    async after(ms) {
      await engine.advance(ms)
      return engine.run(id)
    },
    /** The attempts of the steps from code, as `name status`. */
    steps: async () =>
      (await engine.allPages(`/runs/${id}`, 'attempts'))
        .filter(({ step_key }) => step_key !== 'chat')
        .map(({ step_key, status }) => `${step_key.slice('chat/'.length)} ${status}`),
    choose: (link, position) =>
      handleRequest(
        new Request(link, { method: 'POST', body: new URLSearchParams({ choice: position }) }),
        engine.world.platform,
      ),
  }
}
