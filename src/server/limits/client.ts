/** A Gate is a limit that runs share: the slots, permits, pending run or budget of one key. */
import { fingerprint } from '../../common/hash.ts'
import type { Platform } from '../platform/ports.ts'
import { type Stub, stub } from '../platform/rpc.ts'
import type { PendingRequest } from './debounce.ts'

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

export interface Rate {
  max: number
  perMs: number
}

/** Clocks that differ by no more than this count as one. */
export const CLOCK_TOLERANCE_MS = 10

/** An older run sends only the rate, `count` and `slackMs`, and is never called. */
export interface PermitRequest extends Rate {
  count: number
  /** How late the run may be in using its permits. */
  slackMs: number
  runId?: string
  /** By the run's clock. Left out if that is known to disagree with the Gate's. */
  askedAt?: number
  /** It takes permits that come free only a moment after the answer. */
  mayWait?: boolean
  /** The same for the runs that one request of a worker goes to. */
  batch?: string
}

/** Times are by the Gate's clock. An older Gate gives none: its permits are good for `slackMs` from the asking. */
export interface Permits {
  granted: number
  at?: number
  usable?: { from: number; by: number }
  /** Set when fewer were granted than asked for. The run is in line, and should ask again by then if it is not called. */
  waitMs?: number
}

export interface BudgetTerms {
  maxUsd: number
  perMs: number
}

export interface BudgetCharge extends BudgetTerms {
  /** A hash of the run's id. */
  payer: string
  totalUsd: number
  /** How much of that the run knows to have been counted. */
  countedUsd: number
}

export interface BudgetUse {
  spentUsd: number
  terms?: BudgetTerms
  /** Set if it is spent: how long until some of it is free again. */
  freeInMs?: number
}

export interface GateCalls {
  /** Counts what is new in a run's total. With nothing new, it only reads. */
  charge(charge: BudgetCharge): BudgetUse
  budgetUse(terms: Partial<BudgetTerms>): BudgetUse
  /** The id of the run to offer a debounced start to. It may not exist yet. */
  pendingRun(request: PendingRequest): string
  /** A run that is refused joins the line, and is admitted when its turn comes. */
  acquire(request: SlotRequest): SlotAnswer
  /** Frees the slots of ended runs. Answers with the runs that now hold a slot, for `caller` to tell them. */
  settle(statuses: RunStatuses & { caller?: string }): Promise<SlotGrant[]>
  permit(request: PermitRequest): Permits
  /** The run wants no more permits. */
  leaveLine(run: { runId: string }): void
}

export const rateGateName = (project: string, key: string): string => fingerprint('rate', project, key)

export function gateOf(platform: Platform, name: string): Stub<GateCalls> {
  return stub(platform, 'Gate', name)
}
