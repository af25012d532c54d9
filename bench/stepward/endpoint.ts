import { createServer } from 'node:http'
import { createHandler } from 'stepward'
import { listen } from '../harness/ports.ts'

const [module = '', secret, concurrency] = process.argv.slice(2)
const { WORKFLOWS } = await import(module)
const handler = createHandler({ workflows: WORKFLOWS, secret, concurrency: Number(concurrency) })
const server = createServer(async (incoming, outgoing) => {
  const init = { method: 'POST', headers: incoming.headers, body: incoming, duplex: 'half' }
  const answer = await handler(new Request('http://localhost', init as RequestInit))
  outgoing.writeHead(answer.status, { 'content-type': 'application/json' }).end(await answer.text())
})
console.log(`ready ${await listen(server)}`)
