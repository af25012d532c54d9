import { Client, Worker, type Workflow } from '../../../src/sdk/index.ts'
import type { Stage } from '../stage.ts'
import { Process } from './process.ts'
import { ADMIN_KEY, ENGINE_URL } from './site.ts'

/** The SDK's `Worker` in a process that is started again when it dies. */
export class PollingWorker {
  readonly #stage: Stage
  readonly #options: { pools: string[]; leaseMs: number; concurrency: number }
  #workflows: Workflow[] = []
  #worker: Worker | undefined
  #stopped = false

  constructor(stage: Stage, pools: string[]) {
    const { dice } = stage
    this.#stage = stage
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
    const { world, dice, spawn, tolerate } = this.#stage
    void this.#worker?.stop()
    const process = new Process(this.#stage, { place: 'worker', pools: this.#options.pools })
    const client = new Client({ url: ENGINE_URL, key: ADMIN_KEY, fetch: process.callEngine, runtime: process.runtime })
    const env = { site: process.site }
    const worker = new Worker(client, { ...this.#options, env, onError: tolerate, onStepFailure: () => {} })
    this.#worker = worker
    process.onKill(() => world.clock.after(dice.duration(5_000), () => this.#worker === worker && this.#start()))
    spawn(worker.register(...this.#workflows).serve())
  }
}
