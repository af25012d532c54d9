import type { Runtime } from '../../../src/sdk/runtime.ts'
import { handleRequest } from '../../../src/server/router.ts'
import { InjectedFault } from '../faults.ts'
import type { Stage } from '../stage.ts'
import type { FaultyProxy } from './proxy.ts'
import type { Site } from './site.ts'

/** Within what a signature allows, or an endpoint would refuse every call from then on. */
const MAX_CLOCK_ERROR_MS = 200_000

/** A process outside Cloudflare. Once it is killed its timers stop, and it sends and hears nothing. */
export class Process {
  readonly runtime: Runtime
  readonly site: Site
  readonly #stage: Stage
  readonly #onKill = new Set<() => void>()
  readonly #proxy: FaultyProxy | undefined
  #alive = true
  #clockOffsetMs = 0
  #blockedUntilMs = 0

  constructor(stage: Stage, site: Pick<Site, 'place' | 'pools' | 'limitMs'>, proxy?: FaultyProxy) {
    const { world, dice } = stage
    this.#stage = stage
    this.#proxy = proxy
    this.runtime = {
      now: () => world.clock.now() + this.#clockOffsetMs,
      setTimer: (fire, ms) => {
        let isSet = true
        const cancel = world.clock.after(ms, () => this.#whenFree(() => isSet && fire()))
        return () => {
          isSet = false
          cancel()
        }
      },
      random: () => dice.fraction(),
      uniqueId: () => dice.hex(16),
    }
    this.site = {
      ...site,
      isAlive: () => this.#alive,
      setTimer: (ms, fire) => this.runtime.setTimer(fire, ms),
      fetch: (url, init) => this.#call(() => world.outside(url, init), init),
      block: (ms) => {
        this.#blockedUntilMs = Math.max(this.#blockedUntilMs, world.clock.now() + ms)
      },
      reset: () => this.kill(),
      crash: () => this.kill(),
    }
  }

  /** HTTP to the router, with all that can go wrong on the way. */
  readonly callEngine = (url: string, init: RequestInit): Promise<Response> => {
    const { network, injector, dice } = this.#stage
    const pass = async (): Promise<Response> => {
      // The router is not told when a caller hangs up.
      const request = new Request(url, { ...init, signal: null })
      const reply = await network.attempt(({ platform }) => handleRequest(request, platform))
      if (!reply) throw new InjectedFault('the connection was lost')
      return reply.answer
    }
    if (injector.strikes('clock_set')) this.#clockOffsetMs = dice.between(-MAX_CLOCK_ERROR_MS, MAX_CLOCK_ERROR_MS)
    return this.#call(() => this.#proxy?.carry(init, pass) ?? pass(), init)
  }

  /** For what the SDK tells its owner. It fails the seed unless a fault explains it. */
  readonly onError = (error: Error): void => {
    // The bodies that wait on a timer ignore their abort.
    if (!error.message.includes('after it was aborted'))
      this.#stage.tolerate(error.message.includes('not delivered') ? ((error.cause as Error) ?? error) : error)
  }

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
      this.#whenFree(() =>
        send().then(
          (response) => this.#whenFree(() => resolve(response)),
          (error) => this.#whenFree(() => reject(error)),
        ),
      )
    })
  }

  #whenFree(act: () => unknown): void {
    const { clock } = this.#stage.world
    const leftMs = this.#blockedUntilMs - clock.now()
    if (leftMs > 0) clock.after(leftMs, () => this.#whenFree(act))
    else if (this.#alive) act()
  }
}
