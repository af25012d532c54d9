import { connect, createServer, type Socket } from 'node:net'
import { listen } from './ports.ts'
import type { Scope } from './scope.ts'

/** A loopback proxy to `url` that holds every byte for `delayMs` in each direction. Resolves to its own URL. */
export function behindDelay(scope: Scope, url: string, delayMs: number): Promise<string> {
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
  scope.defer(() => server.close())
  return listen(server)
}
