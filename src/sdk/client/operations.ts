import type {
  ApiKey,
  CreatedKey,
  Hook,
  HookDeliveries,
  HookRequest,
  KeyRequest,
  ProjectList,
  ProjectSettings,
  Schedule,
  ScheduleRequest,
} from '../../wire/operations.ts'
import type { Condition } from '../builder/guards.ts'
import type { Camel } from '../casing.ts'
import type { CallOptions, Connection } from './connection.ts'
import { snakeCased } from './request.ts'

export type HookOptions = Camel<Omit<HookRequest, 'start' | 'when' | 'verify'>> & {
  verify: Camel<HookRequest['verify']>
  when?: Condition
  start?: Camel<Omit<NonNullable<HookRequest['start']>, 'correlation'>> & { correlation?: Record<string, string> }
}

export class Keys {
  readonly #connection: Connection

  constructor(connection: Connection) {
    this.#connection = connection
  }

  /** The answer holds the key itself, which is never shown again. Not retried: a repeat would make a second key. */
  create(request: Camel<KeyRequest>, options?: CallOptions): Promise<CreatedKey> {
    return this.#connection.call('createKey', { ...options, body: this.#connection.inProject(request), once: true })
  }

  async list(options?: CallOptions): Promise<{ keys: ApiKey[] }> {
    const pages = await this.#connection.pages('listKeys', { ...options, query: { project: this.#connection.project } })
    return { keys: pages.flatMap(({ keys }) => keys) }
  }

  /** Takes effect within 30 seconds. */
  async revoke(keyId: string, options?: CallOptions): Promise<void> {
    const query = { project: this.#connection.project }
    await this.#connection.call('revokeKey', { ...options, params: { key_id: keyId }, query })
  }
}

export class Hooks {
  readonly #connection: Connection

  constructor(connection: Connection) {
    this.#connection = connection
  }

  /** Turns a third party's signed webhooks into events or starts. Give the sender the answer's `path`. */
  put(name: string, hook: HookOptions, options?: CallOptions): Promise<Hook> {
    return this.#connection.call('putHook', { ...options, params: { name }, body: this.#connection.inProject(hook) })
  }

  async list(options?: CallOptions): Promise<{ hooks: Hook[] }> {
    const pages = await this.#connection.pages('listHooks', {
      ...options,
      query: { project: this.#connection.project },
    })
    return { hooks: pages.flatMap(({ hooks }) => hooks) }
  }

  get(name: string, options?: CallOptions): Promise<Hook> {
    const query = { project: this.#connection.project }
    return this.#connection.call('getHook', { ...options, params: { name }, query })
  }

  /** What became of its latest deliveries, and how many calls it refused and why. */
  deliveries(name: string, options?: CallOptions): Promise<HookDeliveries> {
    const query = { project: this.#connection.project }
    return this.#connection.call('listHookDeliveries', { ...options, params: { name }, query })
  }

  async delete(name: string, options?: CallOptions): Promise<void> {
    const query = { project: this.#connection.project }
    await this.#connection.call('deleteHook', { ...options, params: { name }, query })
  }
}

export class Schedules {
  readonly #connection: Connection

  constructor(connection: Connection) {
    this.#connection = connection
  }

  /** Starts one run for each tick of `cron`. The answer's `next` lists the coming ones. */
  put(id: string, schedule: Camel<ScheduleRequest>, options?: CallOptions): Promise<Schedule> {
    const body = this.#connection.inProject(schedule)
    return this.#connection.call('putSchedule', { ...options, params: { schedule_id: id }, body })
  }

  async list(options?: CallOptions): Promise<{ schedules: Schedule[] }> {
    const pages = await this.#connection.pages('listSchedules', {
      ...options,
      query: { project: this.#connection.project },
    })
    return { schedules: pages.flatMap(({ schedules }) => schedules) }
  }

  get(id: string, options?: CallOptions): Promise<Schedule> {
    const query = { project: this.#connection.project }
    return this.#connection.call('getSchedule', { ...options, params: { schedule_id: id }, query })
  }

  pause(id: string, options?: CallOptions): Promise<Schedule> {
    const body = { project: this.#connection.project }
    return this.#connection.call('pauseSchedule', { ...options, params: { schedule_id: id }, body })
  }

  resume(id: string, options?: CallOptions): Promise<Schedule> {
    const body = { project: this.#connection.project }
    return this.#connection.call('resumeSchedule', { ...options, params: { schedule_id: id }, body })
  }

  async delete(id: string, options?: CallOptions): Promise<void> {
    const query = { project: this.#connection.project }
    await this.#connection.call('deleteSchedule', { ...options, params: { schedule_id: id }, query })
  }
}

/** The deployment's projects, and the settings of the client's. */
export class Projects {
  readonly #connection: Connection

  constructor(connection: Connection) {
    this.#connection = connection
  }

  /** A project's key sees only its own. */
  async list(options?: CallOptions): Promise<Pick<ProjectList, 'projects'>> {
    const pages = await this.#connection.pages('listProjects', { ...options, query: {} })
    return { projects: pages.flatMap(({ projects }) => projects) }
  }

  get(options?: CallOptions): Promise<ProjectSettings> {
    return this.#connection.call('getProject', { ...options, params: this.#params() })
  }

  /** `retentionMs` erases runs that long after they end; `null` follows the deployment's setting. */
  update(settings: Camel<ProjectSettings>, options?: CallOptions): Promise<ProjectSettings> {
    return this.#connection.call('putProject', { ...options, params: this.#params(), body: snakeCased(settings) })
  }

  #params(): { project: string } {
    return { project: this.#connection.project ?? 'default' }
  }
}
