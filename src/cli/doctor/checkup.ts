/** One visit of the doctor: its clients, its workflows, and all that it stores, which is in a project of its own. */
import { randomBytes } from 'node:crypto'
import { workflow } from '../../sdk/builder/builder.ts'
import type { Workflow } from '../../sdk/builder/workflow.ts'
import { Client } from '../../sdk/client/client.ts'
import { Worker } from '../../sdk/poll/worker.ts'
import { DOCTOR_PROJECT } from '../../wire/deployment.ts'
import type { CreatedKey } from '../../wire/operations.ts'

/** Its runs and its key end by themselves after this long. A later visit then deletes what a killed one left. */
export const LIFETIME_MS = 5 * 60_000
export const SLEEP_MS = 2_000
export const EVENT = 'doctor'

const TIMED_STEPS = 10
const REQUEST_TIMEOUT_MS = 5_000
const RETRIES = 2

export const clientFor = (url: string, key: string): Client =>
  new Client({ url, key, project: DOCTOR_PROJECT, retries: RETRIES, requestTimeoutMs: REQUEST_TIMEOUT_MS })

export class Checkup {
  /** Begins the id of each of its definitions, so that visits at the same time stay apart. */
  readonly id = `check_${randomBytes(6).toString('hex')}`
  readonly url: string
  readonly adminKey: string
  readonly admin: Client
  /** Ends waits only. A request that stores something is always seen through, or the cleanup could overtake it. */
  readonly signal: AbortSignal
  /** When the body of each timed step began. */
  readonly stepTimes: number[] = []
  readonly workflows = workflowsOf(this.id, () => void this.stepTimes.push(performance.now()))
  readonly runIds = new Set<string>()
  /** The latest trouble that its worker met. */
  workerError: Error | undefined
  key: CreatedKey | undefined
  /** Has the scoped key, once there is one. */
  client: Client
  #worker: Worker | undefined

  constructor(url: string, adminKey: string, signal: AbortSignal) {
    this.url = url
    this.adminKey = adminKey
    this.signal = signal
    this.admin = clientFor(url, adminKey)
    this.client = this.admin
  }

  async makeKey(engineNow: number): Promise<void> {
    const expiresAt = new Date(engineNow + LIFETIME_MS).toISOString()
    this.key = await this.admin.keys.create({ scopes: ['read', 'write', 'execute', 'worker'], expiresAt })
    this.client = clientFor(this.url, this.key.key)
  }

  async start(target: Workflow): Promise<string> {
    this.signal.throwIfAborted()
    const { run_id } = await this.client.runs.start({ definitionId: target.id, input: { id: this.id } })
    this.runIds.add(run_id)
    return run_id
  }

  async serve(): Promise<void> {
    const { parent, timed } = this.workflows
    // A worker would wait out a failure to publish, where this reports it.
    await Promise.all([parent, timed].map((served) => this.client.definitions.put(served)))
    const onError = (error: Error): void => {
      this.workerError = error
    }
    this.#worker = new Worker(this.client, { onError }).register(parent, timed)
    this.#worker.serve().catch(onError)
    const late = new Promise((resolve) => setTimeout(resolve, REQUEST_TIMEOUT_MS).unref())
    await Promise.race([this.#worker.ready(), late])
  }

  async stopWorker(): Promise<void> {
    await this.#worker?.stop({ graceMs: 1_000 })
  }
}

function workflowsOf(id: string, onTimedStep: () => void) {
  const begin = (name: string) =>
    workflow<{ id: string }>({ id: `${id}_${name}`, limits: { runTimeoutMs: LIFETIME_MS } })
  const child = begin('child').step('echo', (_ctx, input) => input)
  const rounds = { maxIterations: TIMED_STEPS + 1 }
  return {
    child,
    sleeper: begin('sleeper').sleep('sleep', { ms: SLEEP_MS }),
    parent: begin('parent')
      .waitFor('wait', { event: EVENT, key: '${input.id}', timeoutMs: LIFETIME_MS })
      .subworkflow('child', { definition: child, input: { id: '${input.id}' } }),
    timed: begin('timed').loop('rounds', rounds, (round) => round.step('step', onTimedStep)),
  }
}
