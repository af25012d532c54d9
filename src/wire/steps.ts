import type { Json } from '../common/json-types.ts'
import type { CodeStepRef, Requests, Span } from './generated.ts'

export type {
  ClaimRequest,
  CodeNode,
  CodeStepRef,
  EndedStep,
  ErrorClass,
  Lease,
  LeaseConflict,
  LeaseRenewal,
  RegisterRequest,
  Registration,
  ReportAnswer,
  ReportReply,
  ResultReceipt,
  Span,
  StepError,
  StepNews,
  Usage,
  WithdrawRequest,
} from './generated.ts'

export const DEFAULT_LEASE_MS = 30_000
export const DEFAULT_POOL = 'default'
/** Items in one report, and follow-on leases that one report may ask for. */
export const MAX_REPORT_ITEMS = 1_000

/** Who asks for leases, and on what terms. */
export type LeaseTerms = Omit<Requests['ReportRequest'], 'project' | 'items' | 'take' | 'gives_way'>

/** A single-lease route's body as an item of a report: without its sender, and with spans as they are stored. */
type ItemFields<Body> = Omit<Body, 'project' | 'worker_id' | 'spans'> & { spans?: Span[] }

export type HeartbeatRequest = ItemFields<Requests['HeartbeatRequest']>
export type CompleteRequest = ItemFields<Requests['CompleteRequest']>
export type FailRequest = ItemFields<Requests['FailRequest']>

export type NewsRequest = Omit<Requests['NewsRequest'], 'project'>

/** `release` hands back a lease whose body has not begun, even after `started`. */
export type ReportItem = { lease_id: string; step?: CodeStepRef } & (
  | { type: 'started' }
  | { type: 'release' }
  | { type: 'call'; input?: Json }
  | ({ type: 'suspend' } & Requests['SuspendRequest'])
  | ({ type: 'heartbeat' } & HeartbeatRequest)
  | ({ type: 'complete' } & CompleteRequest)
  | ({ type: 'fail' } & FailRequest)
)

export type ReportRequest = Omit<Requests['ReportRequest'], 'project' | 'items'> & { items: ReportItem[] }

/** What a body throws for a step from code that did not succeed. A retry knows by it which step failed the body. */
export const messageOfFailedStep = ({ name, status }: { name: string; status: string }, message: string): string =>
  status === 'timed_out' ? message : `${name} failed: ${message}`
