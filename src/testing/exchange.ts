import type { Platform } from '../server/platform/ports.ts'
import { handleRequest } from '../server/router.ts'
import type { ClockDriver, OpenRequest } from './clock-driver.ts'

const STUCK = {
  error: 'conflict',
  message:
    'nothing is left for the test engine to do, so this wait would never end. The run may be paused, or need a ' +
    'workflow or a pool that createTestEngine was not given: see waiting_on in client.runs.get().',
}

/** One request to the real router, which tells the clock driver what it is waiting for. */
export class Exchange implements OpenRequest {
  readonly awaited: boolean
  readonly #request: Request
  readonly #driver: ClockDriver
  readonly #platform: Platform
  readonly #hangUp = new AbortController()
  #platformWaits = 0
  #answered = false
  #refuse = (): void => {}

  constructor(input: string | Request, init: RequestInit, awaited: boolean, platform: Platform, driver: ClockDriver) {
    const { signal } = init
    signal?.addEventListener('abort', () => this.#hangUp.abort(signal.reason), { once: true })
    this.#request = new Request(input, { ...init, signal: this.#hangUp.signal })
    this.awaited = awaited
    this.#driver = driver
    this.#platform = platform
  }

  get parked(): boolean {
    return this.#platformWaits > 0 || this.#answered
  }

  giveUp(): void {
    this.#refuse()
    this.#hangUp.abort()
  }

  async send(): Promise<Response> {
    const { signal } = this.#hangUp
    const cutShort = new Promise<Response>((resolve, reject) => {
      this.#refuse = () => resolve(Response.json(STUCK, { status: 409 }))
      signal.addEventListener('abort', () => reject(signal.reason))
    })
    this.#driver.track(this, true)
    try {
      const response = await Promise.race([handleRequest(this.#request, this.#watchedPlatform()), cutShort])
      const streams = response.body && response.headers.get('content-type')?.startsWith('text/event-stream')
      return streams ? new Response(this.#watchedStream(response.body), response) : response
    } finally {
      this.#answered = true
      this.#driver.track(this, false)
    }
  }

  /** A stream is awaited only while its reader asks for more. */
  #watchedStream(body: ReadableStream<Uint8Array>): ReadableStream<Uint8Array> {
    const reader = body.getReader()
    const pull = async (controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> => {
      this.#refuse = () => controller.error(new Error(STUCK.message))
      this.#driver.track(this, true)
      const { value } = await reader.read().finally(() => this.#driver.track(this, false))
      if (value) controller.enqueue(value)
      else controller.close()
    }
    const cancel = (): Promise<void> => {
      this.#hangUp.abort()
      return reader.cancel()
    }
    return new ReadableStream({ pull, cancel }, { highWaterMark: 0 })
  }

  #watchedPlatform(): Platform {
    const platform = this.#platform
    const begin = (): (() => void) => {
      let open = true
      this.#platformWaits++
      return () => {
        if (open) this.#platformWaits--
        open = false
      }
    }
    return {
      ...platform,
      send: (...call) => platform.send(...call).finally(begin()),
      listen: (...call) => platform.listen(...call).finally(begin()),
      setTimer(delayMs, fire) {
        const end = begin()
        const cancel = platform.setTimer(delayMs, () => {
          end()
          fire()
        })
        return () => {
          end()
          cancel()
        }
      },
    }
  }
}
