import { readToken } from '../../common/token.ts'
import { RUN_TOKEN_PREFIX } from '../../wire/run-token.ts'
import type { EventReceipt, JournalEvent, RunProgress, RunProgressDetail, StreamEvent } from '../../wire/runs.ts'
import { type CallOptions, type ClientOptions, Connection, LONG_POLL_MS } from './connection.ts'
import { type Signal, signalRun } from './events.ts'
import { readStream, type StreamOptions } from './stream.ts'
import { type WatchOptions, watchRun } from './watch.ts'

export interface RunClientOptions extends Omit<ClientOptions, 'url' | 'key' | 'project'> {
  url: string
  /** From `client.runs.createToken`. It names the run. */
  token: string
}

/**
 * One run, for an end user's browser. Each method needs the token to allow it.
 *
 * ```ts
 * const run = new RunClient({ url, token })
 * for await (const { chunk } of run.stream()) show(chunk)
 * ```
 */
export class RunClient {
  readonly runId: string
  readonly #connection: Connection
  readonly #params: { run_id: string }

  constructor({ token, ...options }: RunClientOptions) {
    const isToken = typeof token === 'string' && token.startsWith(RUN_TOKEN_PREFIX)
    const runId = isToken ? readToken(token.slice(RUN_TOKEN_PREFIX.length))?.claims.run : undefined
    if (typeof runId !== 'string') throw new TypeError('token must be the `token` that client.runs.createToken gave')
    this.runId = runId
    this.#params = { run_id: runId }
    this.#connection = new Connection({ ...options, key: token })
  }

  /** Needs `stream`. Each event once, in order, until the run has ended. It reconnects by itself. */
  stream(options: StreamOptions = {}): AsyncGenerator<StreamEvent, void> {
    return readStream(this.#connection, this.runId, options)
  }

  /** Needs `progress`. Statuses and open waits, with one page of attempts. */
  progress({ signal, ...query }: CallOptions & { cursor?: string; limit?: number } = {}): Promise<RunProgressDetail> {
    return this.#connection.call('getRun', { params: this.#params, query, signal })
  }

  /** Needs `progress`. The journal as it is written, with no values or error text. */
  watch(options: Omit<WatchOptions, 'values'> = {}): AsyncGenerator<JournalEvent, void> {
    return watchRun(this.#connection, this.runId, options)
  }

  /** Needs `result` or `progress`. Resolves when the run has ended; only `result` shows its output or error. */
  async wait({ signal }: CallOptions = {}): Promise<RunProgress> {
    const connection = this.#connection
    const poll = { params: this.#params, query: { wait_ms: LONG_POLL_MS }, holdMs: LONG_POLL_MS, signal }
    for (;;) {
      const run = await connection.call('awaitResult', { ...poll, patient: () => connection.reached })
      if (run.status !== 'running') return run
    }
  }

  /** Needs `signal:<event>`. */
  signal(signal: Signal, options?: CallOptions): Promise<EventReceipt> {
    return signalRun(this.#connection, this.runId, signal, options)
  }

  /** Needs `cancel`. */
  cancel(options?: CallOptions): Promise<RunProgress> {
    return this.#connection.call('cancelRun', { ...options, params: this.#params, body: {} })
  }
}
