import { fingerprint } from '../../common/hash.ts'
import { readUpTo } from '../../common/read-stream.ts'
import { isSoundSecret, SECRET_RULE } from '../../common/standard-webhooks.ts'
import { EXECUTOR_TERMS } from '../../wire/leases.ts'
import {
  type Callback,
  type EndpointManifest,
  type HandlerRefusal,
  MAX_CALL_MS,
  type PushMessage,
  type StepsAnswer,
  type StepsMessage,
} from '../../wire/push.ts'
import { DEFAULT_LEASE_MS, DEFAULT_POOL } from '../../wire/steps.ts'
import { type Workflow, withDescendants } from '../builder/workflow.ts'
import { type ClientOptions, Connection } from '../client/connection.ts'
import type { StepwardEnv } from '../context.ts'
import { checkWholeNumber, messageOf } from '../errors.ts'
import { logFailure } from '../execute/failure.ts'
import { Bodies } from '../poll/bodies.ts'
import { MAX_CLAIM } from '../poll/claimer.ts'
import { serveRun } from '../poll/serve-run.ts'
import type { WorkerOptions } from '../poll/worker.ts'
import { type Runtime, steadyNow, systemRuntime } from '../runtime.ts'
import { CallBudget } from './call-budget.ts'
import { signatureFault } from './signature.ts'

export interface HandlerOptions extends Pick<WorkerOptions, 'pools' | 'onError' | 'onStepFailure'> {
  /** What it serves, with the workflow objects that these name as subworkflows. */
  workflows: Workflow[]
  /**
   * The endpoint's secret, or two while you change it. Without one every call is refused, but the module still loads,
   * as it must in a build that has no secrets.
   */
  secret: string | undefined | (string | undefined)[]
  /**
   * A little less than the host allows one request. No step is taken near the end of it, and no body may take longer.
   * From 1,000 to 900,000; default 55,000.
   */
  maxDurationMs?: number
  /** The most bodies, and the most steps from code, that run at once in one call. Default 5, which leaves one of a Worker's six connections for reports. */
  concurrency?: number
  /** The most steps that one call runs. Default: 24 in a Cloudflare Worker, and elsewhere as many as there is time for. */
  maxStepsPerCall?: number
  /** What bodies get as `ctx.env`. Default: the handler's second argument. */
  env?: StepwardEnv
  /** The way back to the engine, such as a service binding. Default: the global `fetch`. */
  fetch?: ClientOptions['fetch']
  /** Replaces the clock and the source of ids, for tests. */
  runtime?: Runtime
}

/** A Worker passes all three. With `context`, bodies get some time to end if the engine's connection is lost. */
export type Handler = (
  request: Request,
  // Other hosts pass something else here, and Next.js refuses to build a route that asks for more.
  env?: unknown,
  context?: { waitUntil(work: Promise<unknown>): void },
) => Promise<Response>

/** A call names a run and carries a token, and no more. */
const MAX_MESSAGE_BYTES = 64 * 1024

/** On the free plan a Worker's request may make 50 outside calls, which leaves each step two. Other hosts count none. */
const DEFAULT_STEPS_PER_CALL =
  Reflect.get(globalThis, 'navigator')?.userAgent === 'Cloudflare-Workers' ? 24 : Number.MAX_SAFE_INTEGER

/** The engine puts the endpoint's name in its place. */
const WORKER_ID = 'handler'

const STATUS_OF_REFUSAL = { bad_request: 400, unauthorized: 401, misconfigured: 500, engine_unreachable: 502 }

function refuse(error: HandlerRefusal['error'], message: string): Response {
  return Response.json({ error, message } satisfies HandlerRefusal, { status: STATUS_OF_REFUSAL[error] })
}

function inRange(field: string, value: number, least: number, most: number): number {
  if (checkWholeNumber(field, value, least) <= most) return value
  throw new RangeError(`${field} must be at most ${most}; got ${value}`)
}

/**
 * Runs the bodies of your workflows' steps wherever a `Request` can be served. The engine calls it when there is work,
 * once you have put its address with `client.endpoints.put`.
 *
 * ```ts
 * export const POST = createHandler({ workflows: [order], secret: process.env.STEPWARD_SECRET, maxDurationMs: 55_000 })
 * ```
 */
export function createHandler(options: HandlerOptions): Handler {
  const handler = new PushHandler(options)
  return (request, env, context) => {
    const response = handler.handle(request, (options.env ?? env ?? {}) as StepwardEnv)
    context?.waitUntil(response)
    return response
  }
}

/** It keeps nothing from one call to the next: in a Worker, promises and timers belong to the request that made them. */
class PushHandler {
  readonly #options: HandlerOptions
  readonly #runtime: Runtime
  readonly #workflows: Workflow[]
  readonly #manifest: EndpointManifest
  readonly #maxSteps: number

  constructor(options: HandlerOptions) {
    if (!options.workflows?.length) throw new TypeError('createHandler has nothing to serve: pass { workflows }')
    this.#options = options
    this.#runtime = options.runtime ?? systemRuntime
    this.#workflows = withDescendants(options.workflows)
    this.#maxSteps = checkWholeNumber('maxStepsPerCall', options.maxStepsPerCall ?? DEFAULT_STEPS_PER_CALL, 1)
    const described = {
      definitions: this.#workflows.map((workflow) => workflow.document()),
      pools: options.pools?.length ? options.pools : [DEFAULT_POOL],
      concurrency: inRange('concurrency', options.concurrency ?? 5, 1, MAX_CLAIM),
      max_duration_ms: inRange('maxDurationMs', options.maxDurationMs ?? 55_000, 1_000, MAX_CALL_MS),
    }
    new Bodies().checkPools(this.#workflows, described.pools)
    this.#manifest = { digest: fingerprint(JSON.stringify(described)), ...described }
  }

  async handle(request: Request, env: StepwardEnv): Promise<Response> {
    const startedAt = steadyNow(this.#runtime)
    if (request.method !== 'POST') return refuse('bad_request', 'this is a Stepward endpoint, which takes only a POST')
    const secrets = [this.#options.secret].flat().filter((secret): secret is string => Boolean(secret))
    if (secrets.length === 0) return refuse('misconfigured', 'createHandler was given no secret')
    if (!secrets.every(isSoundSecret))
      return refuse('misconfigured', `the secret given to createHandler ${SECRET_RULE}`)
    if (request.bodyUsed) return refuse('misconfigured', "something read the request's body before the handler could")
    const body = await readUpTo(request.body, MAX_MESSAGE_BYTES).catch(() => 0)
    if (typeof body === 'number') return refuse('bad_request', `it was cut off, or is over ${MAX_MESSAGE_BYTES} bytes`)
    const fault = signatureFault(request.headers, body, secrets, this.#runtime.now())
    if (fault) return refuse('unauthorized', fault)
    const message = parseMessage(body)
    try {
      if (message?.type === 'steps.ready') return Response.json(await this.#serve(message, request, env, startedAt))
      if (message?.type === 'endpoint.describe') return Response.json(await this.#describe(message.callback))
    } catch (error) {
      const advice =
        'If it has another address, set STEPWARD_PUBLIC_URL there; from a Worker, pass a service binding as fetch'
      return refuse(
        'engine_unreachable',
        `${messageOf(error).replace(/\.$/, '')}. The engine was called at ${message?.callback?.engine_url}. ${advice}`,
      )
    }
    return refuse('bad_request', 'this version of the stepward package does not know such a call')
  }

  async #describe(callback: Callback | undefined): Promise<EndpointManifest> {
    // The engine waits for the answer, so it must hear of a failure soon.
    const connection = callback && this.#connect(callback, { retries: 2, requestTimeoutMs: 5_000 })
    await connection?.call('reportSteps', { body: { worker_id: WORKER_ID, items: [] } })
    return this.#manifest
  }

  async #serve(message: StepsMessage, request: Request, env: StepwardEnv, startedAt: number): Promise<StepsAnswer> {
    const { digest, pools, concurrency, max_duration_ms } = this.#manifest
    const { onError = (error) => console.warn(`stepward: ${error.message}`), onStepFailure = logFailure } =
      this.#options
    const versions = message.versions[digest] ?? []
    // The engine does not know this deploy yet. The digest tells it to ask.
    if (versions.length === 0) return { digest }
    const bodies = new Bodies()
    const workflows = this.#workflows.filter(({ id }) => id === message.definition_id)
    for (const [index, workflow] of workflows.entries()) bodies.add(workflow, versions[index] ?? 0)
    const runtime = this.#runtime
    const budget = new CallBudget(runtime, startedAt, {
      durationMs: max_duration_ms,
      concurrency,
      steps: this.#maxSteps,
    })
    const giveUp = new AbortController()
    // By then the call's token has expired.
    const cancelTimer = runtime.setTimer(() => giveUp.abort(), 2 * max_duration_ms + MAX_CALL_MS)
    const advice = "That is the handler's maxDurationMs. Raise it, or split the step."
    await serveRun({
      runId: message.run_id,
      connection: this.#connect(message.callback),
      terms: { worker_id: WORKER_ID, pools, ...EXECUTOR_TERMS, versions: bodies.versions() },
      concurrency,
      heartbeatMs: DEFAULT_LEASE_MS / 3,
      signal: giveUp.signal,
      bodyFor: (lease) => bodies.find(lease),
      // A host may end a request soon after its caller has gone.
      mayTake: () => (request.signal.aborted ? 0 : budget.mayTake()),
      mayBegin: (lease) => budget.mayBegin(lease),
      setting: {
        env,
        process: runtime,
        timeLimit: () => ({ ms: max_duration_ms, advice }),
        count: (isFromCode = false) => budget.count(isFromCode),
        hasRoom: () => !request.signal.aborted && budget.hasRoom(),
        stepFits: (...step) => budget.stepFits(...step),
        notify: harmless(onError),
        onStepFailure: harmless(onStepFailure),
      },
    }).finally(cancelTimer)
    return { digest }
  }

  #connect({ engine_url: url, token: key }: Callback, patience?: ClientOptions): Connection {
    return new Connection({ ...patience, url, key, fetch: this.#options.fetch, runtime: this.#runtime })
  }
}

/** It is signed, but perhaps by another sender that shares the secret. */
function parseMessage(body: Uint8Array): PushMessage | undefined {
  try {
    return JSON.parse(new TextDecoder().decode(body))
  } catch {
    return undefined
  }
}

/** A listener that throws must not cost a step its report. */
function harmless<News>(listener: (news: News) => void): (news: News) => void {
  return (news) => {
    try {
      listener(news)
    } catch (error) {
      console.error(error)
    }
  }
}
