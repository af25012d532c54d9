import { once } from 'node:events'
import { createServer } from 'node:http'
import { onTestFinished } from 'vitest'
import { createHandler, workflow } from '../../src/sdk/index.ts'

export const SECRET = `whsec_${btoa('the secret of the endpoint in tests')}`

export const idleHandler = createHandler({
  workflows: [workflow({ id: 'pushed' }).step('only', () => 1)],
  secret: SECRET,
})

/** Serves `handle(request)` on a free loopback port, and has `closeAfter` close it. */
export async function serveOnLoopback(handle, closeAfter = onTestFinished) {
  const server = createServer(async (incoming, outgoing) => {
    const init = { method: 'POST', headers: incoming.headers, body: incoming, duplex: 'half' }
    const answer = await handle(new Request(`http://localhost${incoming.url}`, init))
    outgoing.writeHead(answer.status, Object.fromEntries(answer.headers)).end(await answer.text())
  })
  closeAfter(() => server.close().closeAllConnections())
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return { url: `http://127.0.0.1:${server.address().port}/` }
}
