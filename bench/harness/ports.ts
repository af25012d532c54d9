import { once } from 'node:events'
import { type AddressInfo, createServer, type Server } from 'node:net'

/** Listens on a free loopback port, and resolves to the URL. */
export async function listen(server: Server): Promise<string> {
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`
}

/** For a program that cannot pick its own. */
export async function freePort(): Promise<string> {
  const server = createServer()
  const { port } = new URL(await listen(server))
  await once(server.close(), 'close')
  return port
}
