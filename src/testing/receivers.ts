/** Stand-ins for the addresses that alerts post to. */
import type { AlertMessage } from '../wire/alerts.ts'
import type { ClockDriver } from './clock-driver.ts'
import type { MemoryWorld } from './memory/world.ts'

export type Receive = (request: Request) => Response | Promise<Response>

/** Returns the list that each message is added to as it arrives. Other addresses are answered as before. */
export function addReceiver(world: MemoryWorld, driver: ClockDriver, url: string, receive: Receive): AlertMessage[] {
  const { href } = new URL(url)
  const others = world.outside
  const messages: AlertMessage[] = []
  world.outside = async (to, init, binding) => {
    if (to !== href) return others(to, init, binding)
    messages.push(JSON.parse(String(init.body)))
    const request = new Request(to, init)
    // As for a body, the clock does not jump to the timeout while it is at work.
    driver.setRunning(request, true)
    init.signal?.addEventListener('abort', () => driver.setRunning(request, false))
    return receive(request)
  }
  return messages
}
