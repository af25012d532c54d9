import { Client, createHandler, type Workflow } from '../../../src/sdk/index.ts'
import { InjectedFault } from '../faults.ts'
import type { Stage } from '../stage.ts'
import { Process } from './process.ts'
import { FaultyProxy } from './proxy.ts'
import { ADMIN_KEY, ENGINE_URL } from './site.ts'

export const ENDPOINT_URL = 'https://app.test/stepward'
export const ENDPOINT_SECRET = btoa('a secret for the simulator')

/** `createHandler` on a host that starts a new process for each deploy, and when one dies. */
export class PushedEndpoint {
  readonly #stage: Stage
  readonly #options: { pools: string[]; maxDurationMs: number; concurrency: number }
  readonly #proxy: FaultyProxy
  #workflows: Workflow[] = []
  #live: { process: Process; handler: ReturnType<typeof createHandler> } | undefined

  constructor(stage: Stage, pools: string[]) {
    const { dice } = stage
    this.#stage = stage
    this.#proxy = new FaultyProxy(stage)
    this.#options = { pools, maxDurationMs: dice.pick([55_000, 300_000]), concurrency: dice.pick([1, 5, 5]) }
  }

  /** The old process finishes the calls that it has. */
  async deploy(workflows: Workflow[]): Promise<void> {
    const isFirst = this.#workflows.length === 0
    this.#workflows = workflows
    this.#start()
    if (isFirst) await this.#put()
  }

  /** The engine's call, over a network that can lose it, repeat it, or lose its answer. */
  async answer(url: string, init: RequestInit): Promise<Response> {
    const { injector, world, dice } = this.#stage
    const deliver = () => this.#handle(new Request(url, { ...init, signal: null }))
    if (injector.strikes('message_repeated'))
      world.clock.after(dice.duration(30_000), () => void deliver().catch(() => {}))
    await injector.travel()
    if (injector.strikes('endpoint_down')) {
      if (dice.chance(0.5)) throw new InjectedFault('connection refused')
      return new Response('<!doctype html>', {
        status: dice.pick([200, 308, 502]),
        headers: { 'content-type': 'text/html' },
      })
    }
    const response = await deliver()
    await injector.travel()
    if (injector.strikes('reply_lost')) throw new InjectedFault('the reply was lost')
    return response
  }

  #handle(request: Request): Promise<Response> {
    const { process, handler } = this.#live ?? this.#start()
    return new Promise((resolve, reject) => {
      const cancel = process.onKill(() => reject(new InjectedFault('other side closed')))
      this.#stage.spawn(handler(request).then(resolve).finally(cancel))
    })
  }

  #start() {
    const { pools, maxDurationMs } = this.#options
    const process = new Process(this.#stage, { place: 'endpoint', pools, limitMs: maxDurationMs }, this.#proxy)
    const handler = createHandler({
      ...this.#options,
      maxStepsPerCall: 24,
      workflows: this.#workflows,
      secret: ENDPOINT_SECRET,
      env: { site: process.site },
      runtime: process.runtime,
      fetch: process.callEngine,
      onError: process.onError,
      onStepFailure: () => {},
    })
    process.onKill(() => {
      if (this.#live?.process === process) this.#live = undefined
    })
    this.#live = { process, handler }
    return this.#live
  }

  /** A put is refused when the handler cannot be reached, so its owner tries again. */
  async #put(): Promise<void> {
    const { dice, network, injector, world } = this.#stage
    const { callEngine, runtime } = new Process(this.#stage, { place: 'endpoint', pools: [] })
    const client = new Client({ url: ENGINE_URL, key: ADMIN_KEY, fetch: callEngine, runtime })
    const endpoint = { url: ENDPOINT_URL, secret: ENDPOINT_SECRET, ...dice.maybe(0.3, () => ({ maxConcurrency: 3 })) }
    for (;;) {
      try {
        return void (await client.endpoints.put('app', endpoint))
      } catch (error) {
        if (injector.firstStrikeMs > world.clock.now()) throw error
        await network.backOff()
      }
    }
  }
}
