import { once } from 'node:events'
import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'

export const USAGE = { prompt_tokens: 812, completion_tokens: 37 }

/**
 * Speaks OpenAI's streaming chat protocol on loopback. `answer(prompt, reply)` writes each response; by default the
 * prompt comes back in upper case.
 */
export async function startModelServer(answer = (prompt, reply) => reply.finish(prompt.toUpperCase())) {
  const requests = []
  const server = createServer(async (request, response) => {
    const body = await json(request)
    requests.push(body)
    const send = (data) => {
      if (!response.headersSent) response.writeHead(200, { 'content-type': 'text/event-stream' })
      response.write(`data: ${JSON.stringify(data)}\n\n`)
    }
    const text = (content) => send({ choices: [{ index: 0, delta: { content } }] })
    const finish = (content, usage = USAGE) => {
      text(content)
      send({ choices: [{ index: 0, delta: {}, finish_reason: 'stop' }] })
      send({ choices: [], usage })
      response.end('data: [DONE]\n\n')
    }
    answer(body.messages?.at(-1).content, { response, send, text, finish })
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return {
    url: `http://127.0.0.1:${server.address().port}/v1`,
    requests,
    prompts: () => requests.map((body) => body.messages.at(-1).content),
    stop() {
      server.closeAllConnections()
      server.close()
    },
  }
}
