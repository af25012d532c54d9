/** A Gate is a limit that runs share: the slots of one concurrency key, or the permits of one rate key. */
import type { Platform } from '../platform/ports.ts'
import { type Stub, stub } from '../platform/rpc.ts'

/** A slot given to a run. `token` tells two grants apart, since a late request can get one for a run that has ended. */
export interface SlotGrant {
  runId: string
  token: string
  /** When it was given. Older records lack it. */
  at?: number
}

/** What runs said of themselves. */
export interface RunStatuses {
  /** Seen running after that grant, so its release is still to come. */
  running: SlotGrant[]
  ended: string[]
}

export interface SlotRequest {
  runId: string
  max: number
}

export interface SlotAnswer {
  granted: boolean
  /** Holders that may have ended, for a run that was refused to ask. */
  unchecked: SlotGrant[]
}

export interface PermitRequest {
  count: number
  max: number
  perMs: number
  /** The caller uses its permits within this long, or not at all. */
  slackMs: number
}

export interface Permits {
  granted: number
  /** Set when fewer were granted than asked for. */
  waitMs?: number
}

export interface GateCalls {
  /** A run that is refused joins the line, and is admitted when its turn comes. */
  acquire(request: SlotRequest): SlotAnswer
  /** Frees the slots of ended runs. Answers with the runs that now hold a slot, for `caller` to tell them. */
  settle(statuses: RunStatuses & { caller?: string }): Promise<SlotGrant[]>
  permit(request: PermitRequest): Permits
}

export function gateOf(platform: Platform, name: string): Stub<GateCalls> {
  return stub(platform, 'Gate', name)
}
