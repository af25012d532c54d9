import { MAX_DURATION_MS } from '../../common/limits.ts'
import { idOfKey, projectOfKey } from '../../wire/key-format.ts'
import { type AnswerOf, ROUTE_TABLE, type RouteName, type RowOf } from '../../wire/routes.ts'
import type { Page } from '../../wire/runs.ts'
import { ApiError, ConnectionError, checkWholeNumber, isTransient, messageOf } from '../errors.ts'
import { jsonText } from '../json-text.ts'
import { type Runtime, sleep, systemRuntime } from '../runtime.ts'
import { errorOf, ProxyError, parseAnswer, readText } from './answers.ts'
import { pathOf, type RequestParts, type Snake, searchOf, snakeCased } from './request.ts'
import { type Binding, type Fetch, isBinding, type Transport, transportTo } from './transport.ts'

export interface ClientOptions {
  /** The engine's address, such as `https://stepward.example.workers.dev`. Default: the variable `STEPWARD_URL`. */
  url?: string
  /** Default: the variable `STEPWARD_KEY`. */
  key?: string
  /** Default: a scoped key's own project, else `default`. */
  project?: string
  /** How often a call that is safe to repeat is repeated after a network error, a 5xx or a proxy's refusal. Default 8, over about 7 s. */
  retries?: number
  /** How long one request may take, beyond the time that a long poll asks for. Default 60,000. */
  requestTimeoutMs?: number
  /** Replaces the global `fetch`. A service binding can be given as it is, and then no `url` is needed. */
  fetch?: Fetch | Binding
  /** Replaces the clock and the source of ids, for tests. A Worker uses its client's. */
  runtime?: Runtime
}

export interface CallOptions {
  /** Gives up the call. What the engine has already accepted stays. */
  signal?: AbortSignal
}

export interface TraceOptions {
  /** A W3C `traceparent`, such as a body's `ctx.traceparent`. The run's spans go under that span. */
  traceparent?: string
}

interface Sending extends CallOptions, TraceOptions {
  /** How long the engine may hold the request on purpose. */
  holdMs?: number
  /** Gives up a try once nothing has come for this long, if that is sooner than the client's timeout. */
  silenceMs?: number
  /** Whether a body is this route's answer. A proxy may send JSON of its own. */
  isAnswer?(body: object): boolean
  /** A proxy's refusal is tried again, even if the engine has never answered and the url may be wrong. */
  persistent?: boolean
  /** For a request that is not safe to repeat. */
  once?: boolean
  /** While this holds, an outage is waited out however long it lasts. */
  patient?: () => boolean
  onOutage?: (error: Error) => void
}

/** A call as the connection handles it, once the compiler has checked it against its route. */
interface Call extends Sending {
  params?: Record<string, unknown>
  query?: object
  body?: object | string
}

type Attempt<Reply> = (signal: AbortSignal, onBytes: () => void) => Promise<Reply>

type StreamName = { [Name in RouteName]: RowOf<Name> extends { streams: true } ? Name : never }[RouteName]

/** Under the minute after which many proxies cut an idle connection. */
export const LONG_POLL_MS = 50_000

const FIRST_BACKOFF_MS = 100
const LONGEST_BACKOFF_MS = 2_000
/** One or two failures in a row are a blip that nobody needs to hear of. */
export const FAILURES_IN_AN_OUTAGE = 3

function setting(option: string, value: string | undefined, variable: string): string {
  const found = value ?? globalThis.process?.env[variable]
  if (!found) throw new TypeError(`the client has no ${option}: pass { ${option} } or set ${variable}`)
  return found.trim()
}

/** HTTP to one engine: the key, timeouts and retries. */
export class Connection {
  readonly project: string | undefined
  readonly runtime: Runtime
  /** Whether the engine has ever answered. Until it has, silence more likely means a wrong url than an outage. */
  reached = false
  readonly #transport: Transport
  readonly #headers: Record<string, string>
  readonly #retries: number
  readonly #timeoutMs: number

  constructor(options: ClientOptions) {
    const url = isBinding(options.fetch) ? options.url : setting('url', options.url, 'STEPWARD_URL')
    this.#transport = transportTo(url, options.fetch)
    const key = setting('key', options.key, 'STEPWARD_KEY')
    if (/[^ -~]/.test(key)) throw new TypeError('key must be printable ASCII')
    this.#headers = { authorization: `Bearer ${key}`, 'content-type': 'application/json' }
    this.#retries = checkWholeNumber('retries', options.retries ?? 8, 0)
    this.#timeoutMs = checkWholeNumber('requestTimeoutMs', options.requestTimeoutMs ?? 60_000, 1)
    this.project = options.project ?? projectOfKey(idOfKey(key) ?? '')
    this.runtime = options.runtime ?? systemRuntime
  }

  async call<Name extends RouteName, Query, Body>(
    name: Name,
    parts: RequestParts<Name, Query, Body> & Sending,
  ): Promise<AnswerOf<Name>> {
    return (await this.#exchange(name, parts as Call)).answer
  }

  /** Reads a list to its end. The next page's cursor is in the answer's `page`, or else in its `Link` header. */
  async pages<Name extends RouteName, Query>(
    name: Name,
    parts: RequestParts<Name, Query, never> & Sending,
  ): Promise<AnswerOf<Name>[]> {
    const call = parts as Call
    const pages: AnswerOf<Name>[] = []
    let cursor: string | null | undefined
    do {
      const { answer, headers } = await this.#exchange(name, { ...call, query: { ...call.query, cursor } })
      pages.push(answer)
      const link = new URLSearchParams(headers.get('link')?.match(/\?([^>]*)>; rel="next"/)?.[1])
      cursor = (answer as { page?: Page }).page?.next_cursor ?? link.get('cursor')
    } while (cursor)
    return pages
  }

  /** Resolves once the headers are in. The caller reads the body, and cancels it. */
  stream<Name extends StreamName, Query>(
    name: Name,
    parts: RequestParts<Name, Query, never> & Sending,
    headers: Record<string, string>,
  ): Promise<Response> {
    const call = parts as Call
    const path = pathOf(name, call.params)
    const init = { method: ROUTE_TABLE[name].method, headers: { ...this.#headers, ...headers } }
    return this.#retrying(call, async (signal) => {
      const response = await this.#send(path, call, { ...init, signal })
      if (response.headers.get('content-type')?.includes('html')) throw this.#errorOf(response, await response.text())
      this.reached = true
      return response
    })
  }

  /** The fields as the wire spells them, with the client's project unless they name one. */
  inProject<Fields extends object>(fields: Fields): { project?: string } & Snake<Fields> {
    return { project: this.project, ...snakeCased(fields) }
  }

  /** The pause after that many failures in a row. The jitter keeps clients from coming back all at once. */
  backoffMs(failures: number): number {
    return Math.min(FIRST_BACKOFF_MS * 2 ** (failures - 1), LONGEST_BACKOFF_MS) * (0.5 + this.runtime.random() / 2)
  }

  /** Whether a call that has failed that many times in a row has used up its retries. */
  exhausted(failures: number): boolean {
    return failures > this.#retries
  }

  /** Calls `fire` once a request that may be held for `holdMs` has taken too long. Returns the function that cancels that. */
  limitWait(holdMs: number, fire: (error: Error) => void, silenceMs = this.#timeoutMs): () => void {
    if (this.#timeoutMs > MAX_DURATION_MS) return () => {}
    const limitMs = Math.min(silenceMs, this.#timeoutMs) + holdMs
    return this.runtime.setTimer(() => fire(new Error(`silent for ${limitMs} ms`)), limitMs)
  }

  #exchange<Name extends RouteName>(name: Name, call: Call): Promise<{ answer: AnswerOf<Name>; headers: Headers }> {
    const path = pathOf(name, call.params)
    const body = typeof call.body === 'object' ? jsonText('request', call.body) : call.body
    // The engine ignores a malformed one, but `fetch` would throw on some.
    const traceparent = call.traceparent?.match(/^[ -~]+$/)?.[0]
    const init = {
      method: ROUTE_TABLE[name].method,
      headers: { ...this.#headers, ...(traceparent && { traceparent }) },
      body,
    }
    return this.#retrying(call, async (signal, onBytes) => {
      const response = await this.#send(path, call, { ...init, signal })
      const text = await readText(response, onBytes)
      const answer = parseAnswer(text)
      if (answer === undefined || call.isAnswer?.(Object(answer)) === false) throw this.#errorOf(response, text)
      this.reached = true
      return { answer: answer as AnswerOf<Name>, headers: response.headers }
    })
  }

  async #send(path: string, { query }: Call, init: RequestInit): Promise<Response> {
    const response = await this.#transport.fetch(this.#transport.base + path + searchOf(query), init)
    if (!response.ok) throw this.#errorOf(response, await response.text().catch(() => ''))
    return response
  }

  #errorOf(response: Response, text: string): ApiError {
    return errorOf(response, text, this.runtime.now(), this.reached)
  }

  async #retrying<Reply>(call: Call, attempt: Attempt<Reply>): Promise<Reply> {
    for (let failures = 1; ; failures++) {
      call.signal?.throwIfAborted()
      try {
        return await this.#bounded(call, attempt)
      } catch (thrown) {
        call.signal?.throwIfAborted()
        const error = thrown instanceof ApiError ? thrown : this.#unreachable(thrown)
        const refusal = error instanceof ApiError ? error : undefined
        const isBlocked = error instanceof ProxyError && (error.status !== 413 || call.persistent)
        const isOutage = isTransient(error) || (isBlocked && this.reached)
        const mayPass = isOutage || (isBlocked && (call.persistent || error.status < 300))
        // A fault that this very request provokes would never pass, so patience does not cover it.
        const patient = isOutage && refusal?.code !== 'internal_error' && call.patient?.()
        if (call.once || !mayPass || (this.exhausted(failures) && !patient)) throw error
        if (failures === FAILURES_IN_AN_OUTAGE) call.onOutage?.(error)
        await sleep(this.runtime, (refusal?.retryAfterMs ?? 0) + this.backoffMs(failures), call.signal)
      }
    }
  }

  /** It does not count on the signal to end the request, since a binding or a user's `fetch` may ignore that. */
  #bounded<Reply>({ signal, holdMs = 0, silenceMs }: Call, attempt: Attempt<Reply>): Promise<Reply> {
    const controller = new AbortController()
    return new Promise((resolve, reject) => {
      let isOver = false
      const end = (): void => {
        isOver = true
        cancelTimer()
        signal?.removeEventListener('abort', onAbort)
      }
      const giveUp = (reason: unknown): void => {
        end()
        controller.abort(reason)
        reject(reason)
      }
      const onAbort = (): void => giveUp(signal?.reason)
      let cancelTimer = this.limitWait(holdMs, giveUp, silenceMs)
      const onBytes = (): void => {
        if (silenceMs === undefined || isOver) return
        cancelTimer()
        cancelTimer = this.limitWait(0, giveUp, silenceMs)
      }
      signal?.addEventListener('abort', onAbort)
      attempt(controller.signal, onBytes).finally(end).then(resolve, reject)
    })
  }

  #unreachable(cause: unknown): ConnectionError {
    // Node's fetch says only "fetch failed", and keeps the reason in `cause`.
    const reason = messageOf(cause instanceof Error && cause.cause ? cause.cause : cause)
    return new ConnectionError(`no answer from the engine ${this.#transport.place}: ${reason}`, { cause })
  }
}
