import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { text } from 'node:stream/consumers'

export interface LoopbackCall {
  method: string
  url: URL
  headers: Record<string, string | string[] | undefined>
  body: string
}

/** The outside world for a body: a server, by default on a free port. `answer` gives JSON, or a `Response` for another status. */
export async function listenOnLoopback(answer: (call: LoopbackCall) => unknown, port = 0) {
  const server = createServer(async (request, response) => {
    // A caller may be killed while it sends.
    const body = await text(request).catch(() => undefined)
    if (body === undefined) return
    const { method = '', headers } = request
    const given = await answer({ method, url: new URL(request.url ?? '', url), headers, body })
    const reply = given instanceof Response ? given : Response.json(given ?? null)
    response.writeHead(reply.status, { 'content-type': 'application/json' }).end(await reply.text())
  })
  // An idle connection that closed just as it was used again would fail a call by chance.
  server.keepAliveTimeout = 0
  await once(server.listen({ host: '127.0.0.1', port, backlog: 4_096 }), 'listening')
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`
  return { url, close: () => void server.close().closeAllConnections() }
}
