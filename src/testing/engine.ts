import type { Json } from '../common/json-types.ts'
import { type Workflow, withDescendants } from '../sdk/builder/workflow.ts'
import { Client } from '../sdk/client/client.ts'
import type { ClientOptions } from '../sdk/client/connection.ts'
import { RunClient } from '../sdk/client/run-client.ts'
import type { WaitOptions } from '../sdk/client/runs.ts'
import { validChunks } from '../sdk/client/stream.ts'
import type { Fetch } from '../sdk/client/transport.ts'
import type { StepBody, StepContext } from '../sdk/context.ts'
import { checkWholeNumber } from '../sdk/errors.ts'
import { logFailure } from '../sdk/execute/failure.ts'
import { fixedPoolOf, workOf } from '../sdk/poll/bodies.ts'
import { Worker, type WorkerOptions } from '../sdk/poll/worker.ts'
import { type Runtime, sleep } from '../sdk/runtime.ts'
import { OBJECT_CLASSES } from '../server/objects.ts'
import type { Attempt, StreamEvent } from '../wire/runs.ts'
import { DEFAULT_POOL } from '../wire/steps.ts'
import { pressButton } from './approvals.ts'
import { ClockDriver } from './clock-driver.ts'
import { Exchange } from './exchange.ts'
import { SeededRandom } from './memory/random.ts'
import { loadSqlite } from './memory/sqlite.ts'
import { MemoryWorld } from './memory/world.ts'
import { isLostResult, StandIns, withoutLostResults } from './stand-ins.ts'

export interface TestEngineOptions {
  /** What its worker serves, with the workflow objects that these name as subworkflows. */
  workflows: Workflow[]
  /** Where the clock starts. Default: 2027-01-01T00:00:00Z. */
  now?: Date | string | number
  /** By default the worker serves every pool that the workflows name. List `pools` if a `${path}` gives one. */
  worker?: WorkerOptions
  /** The deployment's variables, such as `STEPWARD_PRICES`. */
  variables?: Record<string, string>
}

const URL_OF_ENGINE = 'http://stepward.test'
const ADMIN_KEY = 'the-admin-key-of-the-stepward-test-engine'
/** A request in this process cannot get lost, so its timeout is put out of reach. */
const UNREACHABLE_MS = 2 ** 50

/**
 * The real engine and a real worker in this process, on a virtual clock. Time moves only while you await the engine,
 * and then it jumps to whatever happens next.
 *
 * ```ts
 * const engine = await createTestEngine({ workflows: [support] })
 * engine.replace(support, 'draft', () => 'a canned reply')
 * const { output } = await engine.client.runs.startAndWait(support, { ticket: 'Q-1' })
 * ```
 */
export async function createTestEngine(options: TestEngineOptions): Promise<TestEngine> {
  await loadSqlite()
  return new TestEngine(options).serve()
}

export class TestEngine {
  /** The SDK's own client, with the admin key. */
  readonly client: Client
  readonly #world: MemoryWorld
  readonly #driver: ClockDriver
  readonly #standIns: StandIns
  readonly #runtime: Runtime
  readonly #reach: ClientOptions & { url: string; fetch: Fetch }
  readonly #worker: Worker

  constructor({ workflows, now = '2027-01-01T00:00:00Z', worker, variables }: TestEngineOptions) {
    const startMs = new Date(now).getTime()
    if (!(startMs > 0)) throw new RangeError(`now must be a time after 1970; got ${now}`)
    const world = new MemoryWorld({
      classes: OBJECT_CLASSES,
      startMs,
      variables: { STEPWARD_PUBLIC_URL: URL_OF_ENGINE, ...variables, STEPWARD_ADMIN_KEY: ADMIN_KEY },
    })
    const driver = new ClockDriver(world)
    const random = new SeededRandom(2)
    this.#world = world
    this.#driver = driver
    this.#standIns = new StandIns(driver)
    this.#runtime = {
      now: () => world.clock.now(),
      setTimer: (fire, ms) => (ms < UNREACHABLE_MS ? driver.setTimer(ms, fire) : () => {}),
      random: () => random.fraction(),
      uniqueId: () => random.hex(16),
    }
    this.#reach = {
      url: URL_OF_ENGINE,
      runtime: this.#runtime,
      requestTimeoutMs: UNREACHABLE_MS,
      fetch: (url, init) => {
        const body = url.endsWith('/steps/report') ? withoutLostResults(String(init.body)) : init.body
        return new Exchange(url, { ...init, body }, world.platform, driver).send()
      },
    }
    this.client = new Client({ ...this.#reach, key: ADMIN_KEY })
    this.client.runs.wait = this.#keepingTimeout(this.client.runs.wait)
    this.client.runs.startAndWait = this.#keepingTimeout(this.client.runs.startAndWait)
    const served = withDescendants(workflows).map((workflow) => this.#standIns.wrap(workflow))
    const pools = new Set([DEFAULT_POOL, ...served.flatMap(workOf).flatMap((work) => fixedPoolOf(work) ?? [])])
    const onStepFailure: WorkerOptions['onStepFailure'] = (failed) => {
      if (!isLostResult(failed)) (worker?.onStepFailure ?? logFailure)(failed)
    }
    this.#worker = new Worker(this.client, { pools: [...pools], ...worker, onStepFailure }).register(...served)
  }

  /** Publishes the workflows and starts the worker. `createTestEngine` does this. */
  async serve(): Promise<this> {
    await Promise.race([this.#worker.serve(), this.#worker.ready()])
    return this
  }

  now(): Date {
    return new Date(this.#world.clock.now())
  }

  /** Moves the clock, and resolves when all that falls due has happened. With no argument, it only catches up. */
  advance(ms = 0): Promise<void> {
    return this.#driver.advance(checkWholeNumber('ms', ms, 0))
  }

  /**
   * From now on, runs `body` in place of the step's own, in every run of that workflow. `step` is an id, or a key such as
   * `orders[3]/ship` for one item or round. This is also how a `remote` step gets a body.
   */
  replace<Input = never>(workflow: Workflow, step: string, body: StepBody<Input>): void {
    for (const standIn of this.#standIns.find(workflow, step)) standIn.body = body as StepBody
  }

  /** The next `times` that the step runs, its worker is lost after the body and before the result is reported. */
  loseLease(workflow: Workflow, step: string, times = 1): void {
    for (const standIn of this.#standIns.find(workflow, step)) {
      standIn.leasesToLose += checkWholeNumber('times', times, 1)
    }
  }

  /** For a body: takes that much virtual time. Rejects if `ctx.signal` aborts first. */
  async sleep(ctx: StepContext, ms: number): Promise<void> {
    checkWholeNumber('ms', ms, 0)
    this.#driver.setWorking(ctx, false)
    await sleep(this.#runtime, ms, ctx.signal)
    this.#driver.setWorking(ctx, true)
  }

  /** A run's attempts, or those of one step key: ended ones in the order they ended, then live ones. */
  async attempts(runId: string, stepKey?: string): Promise<Attempt[]> {
    const attempts: Attempt[] = []
    let cursor: string | undefined
    do {
      const detail = await this.client.runs.get(runId, { cursor })
      attempts.push(...detail.attempts)
      cursor = detail.page.next_cursor
    } while (cursor)
    return attempts.filter((attempt) => stepKey === undefined || attempt.step_key === stepKey)
  }

  /** What the run and its children have written with `ctx.stream` so far, without the chunks that a repeat made void. */
  async chunks(runId: string): Promise<Json[]> {
    const events: StreamEvent[] = []
    for await (const event of this.client.runs.stream(runId, { follow: false })) events.push(event)
    return validChunks(events).map(({ chunk = null }) => chunk)
  }

  /** Presses that button on the page of an approval link. As for a person, it changes nothing if it comes too late. */
  choose(link: string, choice: string): Promise<void> {
    return pressButton(this.#reach.fetch, link, choice)
  }

  /** The client that a browser would make with this run token. */
  runClient(token: string): RunClient {
    return new RunClient({ ...this.#reach, token })
  }

  /** Aborts the bodies that are still running. An idle test engine holds nothing open, so this is optional. */
  async stop(): Promise<void> {
    const stopped = this.#worker.stop({ graceMs: 0 })
    this.#driver.wake()
    await stopped
    this.#driver.stop()
  }

  /** The client meets a `timeoutMs` by polling, so the clock must be told not to jump over it. */
  #keepingTimeout<Wait extends (...args: never[]) => Promise<unknown>>(wait: Wait): Wait {
    const keeping = (...args: Parameters<Wait>): Promise<unknown> => {
      const { timeoutMs } = (args.at(-1) ?? {}) as WaitOptions
      const cancel = typeof timeoutMs === 'number' ? this.#runtime.setTimer(() => {}, timeoutMs) : undefined
      return wait.apply(this.client.runs, args).finally(cancel)
    }
    return keeping as Wait
  }
}
