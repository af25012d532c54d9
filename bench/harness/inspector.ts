import { EventEmitter, once } from 'node:events'
import type { Profiler } from 'node:inspector'
import { setTimeout as pause } from 'node:timers/promises'
import type { Scope } from './scope.ts'

const PROFILE_INTERVAL_US = 250
const HEAP_INTERVAL_MS = 20
const COLLECTION_INTERVAL_MS = 100

/** The V8 inspector of a Worker's isolate, which locally also holds all of its objects. */
export class Inspector {
  readonly #socket: WebSocket
  readonly #replies = new EventEmitter()
  #lastId = 0

  static async connect(scope: Scope, url: URL): Promise<Inspector> {
    const socket = new WebSocket(url)
    await once(socket, 'open')
    scope.defer(() => socket.close())
    return new Inspector(socket)
  }

  private constructor(socket: WebSocket) {
    this.#socket = socket
    socket.addEventListener('message', ({ data }) => {
      const reply = JSON.parse(data)
      this.#replies.emit(String(reply.id), reply)
    })
  }

  async profile<Result>(work: () => Promise<Result>): Promise<[Result, Profiler.Profile]> {
    await this.#ask('Profiler.enable')
    await this.#ask('Profiler.setSamplingInterval', { interval: PROFILE_INTERVAL_US })
    await this.#ask('Profiler.start')
    return [await work(), (await this.#ask<Profiler.StopReturnType>('Profiler.stop')).profile]
  }

  /** The most that the heap held during `work`. Garbage counts, unless it is collected before each sample. */
  async peakHeapMb(work: () => Promise<unknown>, collect: boolean): Promise<number> {
    const ended = work().then(() => 'ended')
    let peak = 0
    // An idle isolate never answers the call to collect.
    while ((await Promise.race([ended, collect ? this.#ask('HeapProfiler.collectGarbage') : null])) !== 'ended') {
      peak = Math.max(peak, (await this.#ask<{ usedSize: number }>('Runtime.getHeapUsage')).usedSize)
      await pause(collect ? COLLECTION_INTERVAL_MS : HEAP_INTERVAL_MS)
    }
    return peak / 1e6
  }

  async #ask<Result>(method: string, params?: object): Promise<Result> {
    const id = ++this.#lastId
    this.#socket.send(JSON.stringify({ id, method, params }))
    const [{ result, error }] = await once(this.#replies, String(id))
    if (error) throw new Error(`${method}: ${error.message}`)
    return result
  }
}
