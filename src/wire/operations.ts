import type { ErrorBody } from '../common/errors.ts'
import type { Json } from '../common/json-types.ts'
import type { Guard, Template } from '../definition/types.ts'
import type { EventReceipt, EventRequest, Run, StartRequest } from './runs.ts'

/** `POST /runs/batch`. Each item is answered by itself, in order. */
export interface StartBatch {
  project?: string
  runs: StartRequest[]
}

export interface StartBatchReply {
  runs: (Run | ErrorBody)[]
}

/** `POST /events/batch`. Events with the same name and key arrive in the order given. */
export interface EventBatch {
  project?: string
  events: EventRequest[]
}

export interface EventBatchReply {
  events: (EventReceipt | ErrorBody)[]
}

export type KeyScope = 'read' | 'write' | 'execute' | 'worker' | 'admin'

/** What a key is limited to. A list that is left out allows all. */
export interface KeyLimits {
  definitions?: string[]
  pools?: string[]
}

export interface KeyRequest extends KeyLimits {
  project?: string
  scopes: KeyScope[]
  expires_at?: string
}

/** `GET /keys` answers `{ keys }`. */
export interface ApiKey extends KeyLimits {
  key_id: string
  project: string
  scopes: KeyScope[]
  created_at: string
  expires_at?: string
}

export interface CreatedKey extends ApiKey {
  key: string
}

export type HookScheme = 'standard_webhooks' | 'stripe' | 'github' | 'slack' | 'token'

export interface HookRequest {
  project?: string
  verify: { scheme: HookScheme; secret: string; previous_secret?: string }
  when?: Guard
  event?: string
  key?: string
  event_id?: string
  user_id?: string
  start?: { definition_id: string; input?: Template; correlation?: Record<string, string> }
}

/** `GET /hooks` answers `{ hooks }`. */
export interface Hook extends Omit<HookRequest, 'verify'> {
  name: string
  project: string
  /** `rotating`: it also holds a previous secret. */
  verify: { scheme: HookScheme; rotating?: boolean }
  /** The latest signed deliveries that the hook could not use, newest first. */
  unusable?: { at: string; delivery_id?: string; message: string }[]
  /** Where the sender posts. */
  path: string
}

export interface ScheduleRequest {
  project?: string
  definition_id: string
  cron: string
  time_zone?: string
  input?: Json
  overlap?: 'skip' | 'allow'
}

/** `GET /schedules` answers `{ schedules }`; `POST /schedules/:id/pause` and `/resume` answer one. */
export interface Schedule extends ScheduleRequest {
  id: string
  project: string
  paused: boolean
  /** The coming instants. */
  next: string[]
  last_run_id?: string
  last_error?: string
}

/** `GET` and `PUT /projects/:project`. `null` follows the deployment's setting. */
export interface ProjectSettings {
  retention_ms: number | null
}

/** `POST /sweep` */
export interface SweepReport {
  woken: number
  erased: number
}
