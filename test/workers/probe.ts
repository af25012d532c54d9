import { EngineObject } from '../../src/cloudflare/durable-object.ts'
import { Refusal } from '../../src/common/errors.ts'
import type { Host } from '../../src/server/platform/ports.ts'

/** An object whose methods show what `EngineObject` does for it. */
export class Probe {
  readonly host: Host
  count = 0

  constructor(host: Host) {
    this.host = host
  }

  echo(value: unknown) {
    return value
  }

  increment() {
    return ++this.count
  }

  refuse() {
    throw new Refusal('conflict', 'not now', { field: 'when' })
  }

  crash() {
    throw new Error('a fault that this test causes on purpose')
  }

  write([key, value]: [string, string]) {
    this.host.keyed.put(key, value)
  }

  read(key: string) {
    return this.host.keyed.get(key)
  }

  arm(atMs: number) {
    this.host.setAlarm(atMs)
  }

  armed() {
    return this.host.alarm()
  }

  async alarm() {
    this.write(['fired', JSON.stringify({ name: this.host.name, alarm: this.host.alarm() })])
  }

  hasNews(topic: string) {
    return this.read('news') === topic
  }

  topics() {
    return this.host.listeners().map(({ topic }) => topic)
  }

  wake(topic: string) {
    for (const listener of this.host.listeners()) if (listener.topic === topic) listener.wake()
    return this.topics()
  }
}

export class ProbeObject extends EngineObject {
  protected readonly objectClass = Probe
}

export default {}
