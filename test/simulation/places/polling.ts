import { ApiError, Client, Worker, type Workflow } from '../../../src/sdk/index.ts'
import type { Stage } from '../stage.ts'
import { Process } from './process.ts'
import { FaultyProxy } from './proxy.ts'
import { ADMIN_KEY, ENGINE_URL } from './site.ts'

/** The SDK's `Worker` in a process that is started again when it dies. */
export class PollingWorker {
  readonly #stage: Stage
  readonly #options: { pools: string[]; leaseMs: number; concurrency: number }
  readonly #proxy: FaultyProxy
  #workflows: Workflow[] = []
  #worker: Worker | undefined
  #stopped = false

  constructor(stage: Stage, pools: string[]) {
    const { dice } = stage
    this.#stage = stage
    this.#proxy = new FaultyProxy(stage)
    this.#options = { pools, leaseMs: dice.pick([5_000, 30_000]), concurrency: dice.pick([2, 16]) }
  }

  deploy(workflows: Workflow[]): void {
    this.#workflows = workflows
    this.#start()
  }

  stop(): void {
    this.#stopped = true
    void this.#worker?.stop()
  }

  #start(): void {
    if (this.#stopped) return
    const { world, dice, spawn } = this.#stage
    void this.#worker?.stop()
    const process = new Process(this.#stage, { place: 'worker', pools: this.#options.pools }, this.#proxy)
    const client = new Client({ url: ENGINE_URL, key: ADMIN_KEY, fetch: process.callEngine, runtime: process.runtime })
    const env = { site: process.site }
    const worker = new Worker(client, { ...this.#options, env, onError: process.onError, onStepFailure: () => {} })
    this.#worker = worker
    process.onKill(() => world.clock.after(dice.duration(5_000), () => this.#worker === worker && this.#start()))
    const serving = worker.register(...this.#workflows).serve()
    spawn(
      serving.catch((error: unknown) => {
        // To a worker that has never met the engine, a lasting refusal looks like a wrong url.
        if (!(error instanceof ApiError) || client['~internals'].connection.reached) throw error
        process.kill()
      }),
    )
  }
}
