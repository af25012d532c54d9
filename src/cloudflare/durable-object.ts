import { DurableObject } from 'cloudflare:workers'
import type { Host, Platform, PlatformObject } from '../server/platform/ports.ts'
import { dispatch } from '../server/platform/rpc.ts'
import type { Env } from './bindings.ts'
import { SqliteHost } from './host.ts'
import { acceptListener } from './listening.ts'
import { decodeMessage, encodeMessage, type RpcMessage } from './message.ts'
import { createPlatform } from './platform.ts'

export type ObjectClass = new (host: Host, platform: Platform) => PlatformObject

/** Runs one of the server's objects as a Durable Object. */
export abstract class EngineObject extends DurableObject<Env> {
  protected abstract readonly objectClass: ObjectClass
  readonly #platform = createPlatform(this.env, this.ctx, true)
  /** Opened by the first event that needs it: a socket that closes wakes the Durable Object too. */
  #opened: Promise<{ host: SqliteHost; object: PlatformObject }> | undefined

  call(message: RpcMessage): Promise<RpcMessage> {
    return this.#handle(async (object) => encodeMessage(await dispatch(object, decodeMessage(message))))
  }

  /** For a Catalog or a Project, whether it has stored anything. */
  hasRows(): Promise<boolean> {
    return this.#handle((_, host) => host.keyed.scan({ limit: 1 }).length > 0)
  }

  override fetch(request: Request): Promise<Response> {
    return this.#handle((object) => acceptListener(this.ctx, request, (topic) => object.hasNews?.(topic) ?? false))
  }

  override alarm(): Promise<void> {
    return this.#handle((object, host) => {
      host.forgetAlarm()
      return object.alarm?.()
    })
  }

  async #handle<Result>(work: (object: PlatformObject, host: SqliteHost) => Result | Promise<Result>): Promise<Result> {
    try {
      this.#opened ??= SqliteHost.open(this.ctx).then((host) => ({
        host,
        object: new this.objectClass(host, this.#platform),
      }))
      const { object, host } = await this.#opened
      return await work(object, host)
    } catch (error) {
      // Its memory may now be ahead of its storage. Dropping the instance would not do, because requests in flight
      // still hold it; a reset ends those as well, and their callers try again.
      this.#platform.logFault(error)
      this.ctx.abort('reset after a fault')
      throw error
    }
  }
}
