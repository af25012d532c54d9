/** The whole engine in memory, with the SDK's own clients and workers, at a distance and on a virtual clock. */
import type { Json } from '../../src/common/json-types.ts'
import type { Workflow } from '../../src/sdk/builder/workflow.ts'
import { Client, createHandler, Worker, type WorkerOptions } from '../../src/sdk/index.ts'
import { DeployedCode } from '../../src/server/embedded/deployed-code.ts'
import { OBJECT_CLASSES } from '../../src/server/objects.ts'
import { handleRequest } from '../../src/server/router.ts'
import type { Profile } from '../../src/testing/memory/distance.ts'
import { drainPromises, MemoryWorld, SeededRandom, type WorldOptions } from '../../src/testing/memory/index.ts'

const KEY = 'the-admin-key-of-the-distance-benchmark'
const SECRET = `whsec_${btoa('the secret of the distance benchmark')}`
/** Work that takes longer than this is stuck. */
const PATIENCE_MS = 3_600_000

export const PROFILES = ['near', 'far'] as const

export class Deployment {
  readonly world: MemoryWorld
  readonly #random = new SeededRandom(2)
  readonly #runtime = {
    now: () => this.world.clock.now(),
    setTimer: (fire: () => void, ms: number) => this.world.clock.after(ms, fire),
    random: () => this.#random.fraction(),
    uniqueId: () => this.#random.hex(16),
  }

  constructor(profile: Profile, { variables, ...options }: Partial<WorldOptions> = {}) {
    this.world = new MemoryWorld({
      classes: OBJECT_CLASSES,
      profile,
      variables: { STEPWARD_ADMIN_KEY: KEY, ...variables },
      ...options,
    })
  }

  /** A request to the router, with its trips there and back. */
  readonly fetch = async (url: string, init: RequestInit): Promise<Response> => {
    const { clock, distance } = this.world
    await clock.sleep(distance.clientMs)
    const response = await handleRequest(new Request(url, init), this.world.request())
    await clock.sleep(distance.clientMs)
    init.signal?.throwIfAborted()
    return response
  }

  client(project?: string): Client {
    return new Client({ url: 'http://stepward.test', key: KEY, project, runtime: this.#runtime, fetch: this.fetch })
  }

  /** Starts a polling worker, and resolves once it has published. It needs no stopping: it moves only with the clock. */
  async serve(workflows: Workflow[], options: WorkerOptions = {}, project?: string): Promise<Worker> {
    const worker = new Worker(this.client(project), options).register(...workflows)
    await Promise.race([worker.serve(), worker.ready()])
    return worker
  }

  /** Puts the workflows in the engine's own Worker. */
  async embed(workflows: Workflow[]): Promise<void> {
    this.world.deploy({}, undefined, new DeployedCode({ workflows }))
    await this.client().definitions.list()
  }

  /** Puts the workflows behind an endpoint, which is as far from the router as a client is. */
  async push(workflows: Workflow[]): Promise<void> {
    const { clock, distance } = this.world
    const handler = createHandler({ workflows, secret: SECRET, runtime: this.#runtime, fetch: this.fetch })
    this.world.outside = async (url, init) => {
      await clock.sleep(distance.clientMs)
      return handler(new Request(url, init)).finally(() => clock.sleep(distance.clientMs))
    }
    await this.client().endpoints.put('app', { url: 'https://app.test/stepward', secret: SECRET })
  }

  /** Starts the runs in one batch, and gives their ids. */
  async startMany({ id }: Workflow, count: number, input?: Json): Promise<string[]> {
    const { runs } = await this.client().runs.startBatch(
      Array.from({ length: count }, () => ({ definitionId: id, input })),
    )
    return runs.map((run) => {
      if (!('run_id' in run)) throw new Error(`a start was refused: ${run.message}`)
      return run.run_id
    })
  }

  /** Resolves once all of the runs have succeeded. */
  async finish(runIds: string[]): Promise<void> {
    const { runs } = this.client()
    for (const runId of runIds) {
      const { status } = await runs.wait(runId)
      if (status !== 'succeeded') throw new Error(`${runId} ended ${status}`)
    }
  }

  sleep(ms: number): Promise<void> {
    return this.world.clock.sleep(ms)
  }

  /** How long `work` takes in virtual time. */
  async time(work: () => Promise<unknown>): Promise<number> {
    const fromMs = this.world.clock.now()
    await work()
    return this.world.clock.now() - fromMs
  }

  /** Moves the clock until `script` is done. Everything that waits for the engine or the clock goes inside it. */
  async play<Result>(script: () => Promise<Result>): Promise<Result> {
    const { clock } = this.world
    const limitMs = clock.now() + PATIENCE_MS
    let isDone = false
    const result = script().finally(() => {
      isDone = true
    })
    result.catch(() => {})
    do await drainPromises()
    while (!isDone && clock.fireNext(limitMs))
    if (!isDone) throw new Error('the script did not end within an hour of virtual time')
    return result
  }
}
