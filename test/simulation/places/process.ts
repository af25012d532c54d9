import type { Runtime } from '../../../src/sdk/runtime.ts'
import { handleRequest } from '../../../src/server/router.ts'
import { InjectedFault } from '../faults.ts'
import type { Stage } from '../stage.ts'
import type { Site } from './site.ts'

/** A process outside Cloudflare. Once it is killed its timers stop, and it sends and hears nothing. */
export class Process {
  readonly runtime: Runtime
  readonly site: Site
  readonly #stage: Stage
  readonly #onKill = new Set<() => void>()
  #alive = true

  constructor(stage: Stage, site: Pick<Site, 'place' | 'pools' | 'limitMs'>) {
    const { world, dice } = stage
    this.#stage = stage
    this.runtime = {
      now: () => world.clock.now(),
      setTimer: (fire, ms) => world.clock.after(ms, () => this.#alive && fire()),
      random: () => dice.fraction(),
      uniqueId: () => dice.hex(16),
    }
    this.site = {
      ...site,
      isAlive: () => this.#alive,
      setTimer: (ms, fire) => this.runtime.setTimer(fire, ms),
      fetch: (url, init) => this.#call(() => world.outside(url, init), init),
      reset: () => this.kill(),
      crash: () => this.kill(),
    }
  }

  /** HTTP to the router, with all that can go wrong on the way. */
  readonly callEngine = (url: string, init: RequestInit): Promise<Response> =>
    this.#call(async () => {
      const { network } = this.#stage
      // The router is not told when a caller hangs up.
      const request = new Request(url, { ...init, signal: null })
      const reply = await network.attempt(({ platform }) => handleRequest(request, platform))
      if (!reply) throw new InjectedFault('the connection was lost')
      return reply.answer
    }, init)

  /** Returns the function that cancels it. */
  onKill(listener: () => void): () => void {
    this.#onKill.add(listener)
    return () => this.#onKill.delete(listener)
  }

  kill(): void {
    if (!this.#alive) return
    this.#alive = false
    for (const listener of this.#onKill) listener()
  }

  #call(send: () => Promise<Response>, { signal }: RequestInit): Promise<Response> {
    return new Promise((resolve, reject) => {
      if (!this.#alive) return
      signal?.throwIfAborted()
      signal?.addEventListener('abort', () => reject(signal.reason))
      send().then(
        (response) => this.#alive && resolve(response),
        (error) => this.#alive && reject(error),
      )
    })
  }
}
