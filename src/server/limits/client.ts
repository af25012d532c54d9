/** A Gate is a limit that runs share: the slots, permits, pending run or budget of one key. */
import { fingerprint } from '../../common/hash.ts'
import type { HeldAbove, SlotNews } from '../../engine/index.ts'
import type { Platform } from '../platform/ports.ts'
import { type MessageFormat, type Stub, stub } from '../platform/rpc.ts'
import type { PendingRequest } from './debounce.ts'

/** A run, or one request of a run for a step's slot. */
export interface SlotName {
  runId: string
  request?: number
}

export const slotIdOf = ({ runId, request }: SlotName): string => (request ? `${runId}/${request}` : runId)

/** Only a step's has the last two, since the runs that share a run's slots have one definition. */
export interface SlotHolder extends SlotName {
  step?: string
  definitionId?: string
}

/** `token` tells two grants apart, since a late request can get one for a run that has ended. */
export interface SlotGrant extends SlotName {
  token: string
  /** When it was given. Older records lack it. */
  at?: number
}

/** What runs said of themselves. */
export interface RunStatuses {
  /** Seen in use after that grant, so its release is still to come. */
  running: SlotGrant[]
  /** By `slotIdOf`. */
  ended: string[]
  /** Their runs cannot begin for now, and will ask again. */
  declined?: SlotGrant[]
}

export interface SlotRequest extends SlotHolder {
  max: number
  priority?: number
  /** A hash of the run's fairness key. */
  fairness?: string
  above?: HeldAbove[]
}

export type StepSlotNews = SlotNews & Pick<SlotRequest, 'runId' | 'definitionId' | 'fairness'>

export interface SlotPlace {
  /** 1 for the next to be served. */
  place: number
  holders: SlotHolder[]
}

/** A run in line, and a run above it that holds a slot. */
export interface Blocked {
  holder: HeldAbove
  waiter: string
}

export interface SlotAnswer {
  granted: boolean
  /** Holders that may have ended, for a run that was refused to ask. */
  unchecked: SlotGrant[]
  /** No other run in this line holds up one of the holders above it. */
  mayDeadlock?: boolean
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
  /** `toTell` are grants for the caller to pass on and `settle`. */
  stepSlots(news: StepSlotNews): Promise<{ held: number[]; toTell: SlotGrant[] }>
  /** `null` unless it is in line. */
  placeOf(waiter: { id: string }): SlotPlace | null
  /** The holders, of any Gate, that have a descendant in this one's line. */
  blockedHolders(): { max: number; blocked: Blocked[] }
  holdersAmong(runIds: string[]): string[]
  /** Some of that holder's descendants in this line. */
  waitersUnder(holder: HeldAbove): string[]
  permit(request: PermitRequest): Permits
  /** The run wants no more permits. */
  leaveLine(run: { runId: string }): void
}

export const rateGateName = (project: string, key: string): string => fingerprint('rate', project, key)

export function gateOf(platform: Platform, name: string, format?: MessageFormat): Stub<GateCalls> {
  return stub(platform, 'Gate', name, format)
}
