import { once } from 'node:events'
import { type AddressInfo, connect, createServer, type Socket } from 'node:net'
import type { Scope } from './scope.ts'

/** A loopback proxy to `url` that holds every byte for `delayMs` in each direction. Resolves to its own URL. */
export async function behindDelay(scope: Scope, url: string, delayMs: number): Promise<string> {
  const relay = (from: Socket, to: Socket): void => {
    from.setNoDelay()
    from.on('data', (chunk) => setTimeout(() => to.write(chunk), delayMs))
    from.on('close', () => setTimeout(() => to.destroy(), delayMs))
    from.on('error', () => {}) // 'close' follows.
  }
  const server = createServer((near) => {
    const far = connect(Number(new URL(url).port), '127.0.0.1')
    relay(near, far)
    relay(far, near)
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  scope.defer(() => server.close())
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`
}
