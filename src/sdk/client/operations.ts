import type {
  ApiKey,
  CreatedKey,
  Hook,
  HookRequest,
  KeyRequest,
  ProjectSettings,
  Schedule,
  ScheduleRequest,
} from '../../wire/operations.ts'
import type { Condition } from '../builder/guards.ts'
import { type Camel, toWire } from '../casing.ts'
import { type CallOptions, type Connection, route } from './connection.ts'

export type HookOptions = Camel<Omit<HookRequest, 'start' | 'when' | 'verify'>> & {
  verify: Camel<HookRequest['verify']>
  when?: Condition
  start?: Camel<NonNullable<HookRequest['start']>>
}

/** Routes whose things belong to the client's project. */
class Resource {
  readonly #connection: Connection

  constructor(connection: Connection) {
    this.#connection = connection
  }

  protected send<Reply>(
    method: string,
    path: string,
    fields: object,
    options?: CallOptions & { once?: true },
  ): Promise<Reply> {
    return this.#connection.request(method, path, { ...options, body: this.#connection.inProject(fields) })
  }

  protected ask<Reply>(method: string, path: string, options?: CallOptions): Promise<Reply> {
    return this.#connection.request(method, path, { ...options, query: this.#connection.inProject({}) })
  }

  protected every<Item>(name: string, options?: CallOptions): Promise<Item[]> {
    return this.#connection.collect(`/${name}`, { ...options, query: this.#connection.inProject({}) }, name)
  }
}

export class Keys extends Resource {
  /** The answer holds the key itself, which is never shown again. Not retried: a repeat would make a second key. */
  create(request: Camel<KeyRequest>, options?: CallOptions): Promise<CreatedKey> {
    return this.send('POST', '/keys', request, { ...options, once: true })
  }

  async list(options?: CallOptions): Promise<{ keys: ApiKey[] }> {
    return { keys: await this.every('keys', options) }
  }

  /** Takes effect within 30 seconds. */
  async revoke(keyId: string, options?: CallOptions): Promise<void> {
    await this.ask('DELETE', route`/keys/${keyId}`, options)
  }
}

export class Hooks extends Resource {
  /** Turns a third party's signed webhooks into events or starts. Give the sender the answer's `path`. */
  put(name: string, hook: HookOptions, options?: CallOptions): Promise<Hook> {
    return this.send('PUT', route`/hooks/${name}`, hook, options)
  }

  async list(options?: CallOptions): Promise<{ hooks: Hook[] }> {
    return { hooks: await this.every('hooks', options) }
  }

  async delete(name: string, options?: CallOptions): Promise<void> {
    await this.ask('DELETE', route`/hooks/${name}`, options)
  }
}

export class Schedules extends Resource {
  /** Starts one run for each tick of `cron`. The answer's `next` lists the coming ones. */
  put(id: string, schedule: Camel<ScheduleRequest>, options?: CallOptions): Promise<Schedule> {
    return this.send('PUT', route`/schedules/${id}`, schedule, options)
  }

  async list(options?: CallOptions): Promise<{ schedules: Schedule[] }> {
    return { schedules: await this.every('schedules', options) }
  }

  get(id: string, options?: CallOptions): Promise<Schedule> {
    return this.ask('GET', route`/schedules/${id}`, options)
  }

  pause(id: string, options?: CallOptions): Promise<Schedule> {
    return this.send('POST', route`/schedules/${id}/pause`, {}, options)
  }

  resume(id: string, options?: CallOptions): Promise<Schedule> {
    return this.send('POST', route`/schedules/${id}/resume`, {}, options)
  }

  async delete(id: string, options?: CallOptions): Promise<void> {
    await this.ask('DELETE', route`/schedules/${id}`, options)
  }
}

/** The settings of the client's project. */
export class Projects {
  readonly #connection: Connection

  constructor(connection: Connection) {
    this.#connection = connection
  }

  get(options?: CallOptions): Promise<ProjectSettings> {
    return this.#connection.request('GET', this.#path(), options)
  }

  /** `retentionMs` erases runs that long after they end; `null` follows the deployment's setting. */
  update(settings: Camel<ProjectSettings>, options?: CallOptions): Promise<ProjectSettings> {
    return this.#connection.request('PUT', this.#path(), { ...options, body: toWire(settings) })
  }

  #path(): string {
    return route`/projects/${this.#connection.project ?? 'default'}`
  }
}
