import { EXECUTOR_TERMS } from '../../wire/leases.ts'
import { DEFAULT_LEASE_MS, DEFAULT_POOL } from '../../wire/steps.ts'
import { type Workflow, withDescendants } from '../builder/workflow.ts'
import type { Client } from '../client/client.ts'
import type { StepBody, StepwardEnv } from '../context.ts'
import { checkWholeNumber, isTransient } from '../errors.ts'
import { type FailedAttempt, logFailure } from '../execute/failure.ts'
import type { JobSetting } from '../execute/host.ts'
import { sleep } from '../runtime.ts'
import { Bodies } from './bodies.ts'
import { register } from './registration.ts'
import { Scheduler } from './scheduler.ts'

export interface WorkerOptions {
  /** The most bodies that run at once. Default 16. */
  concurrency?: number
  /** Serve only steps of these pools. Default `['default']`: the steps that name none. */
  pools?: string[]
  /** Shown as an attempt's `lease_owner`. No two live workers may share one. Default: a random id. */
  id?: string
  /** How long the engine waits for a silent worker before it gives the step to another. From 1,000; default 30,000. */
  leaseMs?: number
  /** How often running steps are renewed, and so how soon they hear of a cancel. Default and most: `leaseMs / 3`. */
  heartbeatMs?: number
  /** What bodies get as `ctx.env`. Default: an empty object. */
  env?: StepwardEnv
  /** Told of trouble that the worker rides out, such as an engine that does not answer. Default: `console.warn`. */
  onError?: (error: Error) => void
  /** Told of each attempt that fails here. Default: `console.error`, with the stack and the causes. */
  onStepFailure?: (failed: FailedAttempt) => void
}

export interface StopOptions {
  /**
   * After this long, abort the bodies that are still running and give up the results that could not be delivered.
   * Default: no limit for bodies, and `leaseMs` and two minutes for each result.
   */
  graceMs?: number
}

const REGISTER_AGAIN_MS = 1_000

/**
 * Runs the bodies of your workflows' steps.
 *
 * ```ts
 * const worker = new Worker(client, { concurrency: 16 }).register(support)
 * process.once('SIGTERM', () => worker.stop())
 * await worker.serve()
 * ```
 */
export class Worker {
  readonly #client: Client['~internals']
  readonly #options: Required<Omit<WorkerOptions, 'id' | 'pools'>> & Pick<WorkerOptions, 'pools'>
  readonly #workflows: Workflow[] = []
  readonly #bodies = new Bodies()
  readonly #stopped = new AbortController()
  #id: string | undefined
  #published: Promise<void> | undefined
  #serving: Promise<void> | undefined
  #scheduler: Scheduler | undefined
  #fatal: Error | undefined
  #hasGrace = false
  /** For the test kit, and no part of the API. */
  readonly '~internals': Pick<JobSetting, 'interceptStep'> = {}

  constructor(client: Client, options: WorkerOptions = {}) {
    this.#client = client['~internals']
    this.#id = options.id
    const leaseMs = checkWholeNumber('leaseMs', options.leaseMs ?? DEFAULT_LEASE_MS, 1_000)
    this.#options = {
      leaseMs,
      pools: options.pools,
      env: options.env ?? ({} as StepwardEnv),
      concurrency: checkWholeNumber('concurrency', options.concurrency ?? 16, 1),
      heartbeatMs: Math.min(
        checkWholeNumber('heartbeatMs', options.heartbeatMs ?? leaseMs, 1),
        Math.floor(leaseMs / 3),
      ),
      onError: options.onError ?? ((error) => console.warn(`stepward: ${error.message}`)),
      onStepFailure: options.onStepFailure ?? logFailure,
    }
  }

  get id(): string {
    // Made at first use: a Cloudflare Worker may not make random values while its modules load.
    this.#id ??= `worker-${this.#client.connection.runtime.uniqueId()}`
    return this.#id
  }

  /**
   * Serves these workflows, and the workflow objects that they name as subworkflows. Their code also serves a step of an
   * older version whose `input` template is the same, or that has `acceptsOlderInput`; never a newer version.
   */
  register(...workflows: Workflow[]): this {
    if (this.#serving) throw new Error('register workflows before calling serve()')
    this.#workflows.push(...workflows)
    return this
  }

  /**
   * Gives a `remote` step its body. The worker's `pools` must name the step's pool. This publishes nothing, and serves
   * every version of a workflow that is not also registered here; `ctx.version` says which.
   */
  implement<Input = unknown>(workflow: Workflow | string, stepId: string, body: StepBody<Input>): this {
    if (this.#serving) throw new Error('implement steps before calling serve()')
    if (!this.#options.pools?.length) throw new Error(`to implement "${stepId}", name its pool in the worker's pools`)
    this.#bodies.implement(workflow, stepId, body as StepBody)
    return this
  }

  /**
   * Publishes the definitions, then works until `stop()`. It waits out an engine that is down, and rejects if the engine
   * refuses its key or a definition, or if one of its pools holds a step that it has no body for.
   */
  serve(): Promise<void> {
    this.#serving ??= this.#serve()
    return this.#serving
  }

  /** Resolves once `serve()` has published the definitions, so that other clients can start them. */
  async ready(): Promise<void> {
    if (!this.#serving) throw new Error('call serve() before ready()')
    await (this.#published ?? this.#serving)
  }

  /** Takes no more work, hands back what it has not begun, and resolves when the running bodies have reported. */
  async stop({ graceMs }: StopOptions = {}): Promise<void> {
    const abandon = (): void => this.#scheduler?.abandon(`the worker stopped, and its ${graceMs} ms of grace are over`)
    const cancel = graceMs === undefined ? undefined : this.#client.connection.runtime.setTimer(abandon, graceMs)
    this.#hasGrace ||= graceMs !== undefined
    this.#stopped.abort()
    await this.#serving?.catch(() => undefined)
    cancel?.()
  }

  async #serve(): Promise<void> {
    const { concurrency, heartbeatMs, leaseMs, pools, env } = this.#options
    if (this.#workflows.length === 0 && this.#bodies.definitionIds().length === 0) {
      throw new Error('this worker has nothing to serve: call register(workflow) first')
    }
    this.#bodies.checkPools(withDescendants(this.#workflows), pools?.length ? pools : [DEFAULT_POOL])
    const { signal } = this.#stopped
    this.#published = this.#publish()
    await this.#published
    if (signal.aborted) return
    const scheduler = new Scheduler({
      connection: this.#client.connection,
      terms: {
        worker_id: this.id,
        lease_ms: leaseMs,
        pools,
        ...EXECUTOR_TERMS,
        versions: this.#bodies.versions(),
      },
      definitions: this.#bodies.definitionIds(),
      concurrency,
      heartbeatMs,
      bodyFor: (lease) => this.#bodies.find(lease),
      isLast: (lease) => this.#bodies.isLast(lease),
      setting: {
        env,
        ...this['~internals'],
        process: this.#client.connection.runtime,
        notify: (error) => this.#notify(error),
        onStepFailure: (failed) => this.#tell(this.#options.onStepFailure, failed),
      },
      fail: (error) => this.#fail(error),
    })
    this.#scheduler = scheduler
    await new Promise((resolve) => signal.addEventListener('abort', () => resolve(scheduler.finish(this.#hasGrace))))
    if (this.#fatal) throw this.#fatal
  }

  async #publish(): Promise<void> {
    const { connection, versions } = this.#client
    const { signal } = this.#stopped
    while (!signal.aborted && this.#workflows.length > 0) {
      const publication = this.#register(withDescendants(this.#workflows))
      versions.expect(publication)
      try {
        return await publication
      } catch (error) {
        if (signal.aborted) return
        if (!isTransient(error)) throw error
        await sleep(connection.runtime, REGISTER_AGAIN_MS, signal).catch(() => undefined)
      }
    }
  }

  async #register(workflows: Workflow[]): Promise<void> {
    const { connection, versions } = this.#client
    const options = { signal: this.#stopped.signal, onOutage: (error: Error) => this.#notify(error) }
    for await (const [workflow, { version, stranded = [] }] of register(connection, this.id, workflows, options)) {
      versions.remember(workflow, version)
      this.#bodies.add(workflow, version)
      for (const { message } of stranded) this.#notify(new Error(message))
    }
  }

  #notify(error: Error): void {
    this.#tell(this.#options.onError, error)
  }

  /** A listener that throws stops the worker. */
  #tell<News>(listener: (news: News) => void, news: News): void {
    try {
      listener(news)
    } catch (thrown) {
      this.#fail(thrown as Error)
    }
  }

  #fail(error: Error): void {
    this.#fatal ??= error
    this.#stopped.abort()
  }
}
