/** A Queue is where runs with work meet workers without a run id. It only gives hints: the lease comes from the Run. */
import type { WorkerList } from '../../wire/operations.ts'
import type { Platform } from '../platform/ports.ts'
import { type Stub, stub } from '../platform/rpc.ts'

/** An offer is a run's word that it has attempts ready in a pool. */
export interface OfferName {
  runId: string
  definitionId: string
  pool: string
  seq: number
  at: number
  /** Of the definition. It is no part of the key. */
  version?: number
  /** The highest of those attempts. Left out for 0. */
  priority?: number
  /** A hash of the run's fairness key. */
  fairness?: string
}

/** What decides whether a worker wants a lane's offers. */
export type WorkKind = Pick<OfferName, 'pool' | 'definitionId'>

/** An offer that is at the front of a Queue's line. */
export interface Front extends Pick<OfferName, 'definitionId' | 'fairness'> {
  priority: number
  /** Nothing of its definition and fairness key was waiting when it came. */
  newcomer?: boolean
}

/** What is first in line for a worker with no free slot, as it asks a run for that run's next steps. */
export interface Rivals {
  /** All have the same priority. */
  fronts: Front[]
  /** How many slots steps of that priority leave to a newcomer of another definition or fairness key. */
  slots: number
  /** They leave them to any of these. */
  toAny?: boolean
}

/** The lanes in which a Queue other than the first holds offers, or did a moment ago. */
export interface Listing {
  shard: number
  revision: number
  lanes: WorkKind[]
}

export interface Offer extends OfferName {
  /** How many attempts of its priority are ready. */
  count: number
  /** Its run has just had a turn. */
  gaveWay?: boolean
  /** Makes an older Queue, met during a deploy, store the offer as this one always does. */
  store?: boolean
  /** Over how many Queues its sender spreads offers. An older sender gives none, and gets no advice. */
  spread?: number
}

/** The offers that a worker can take. */
export interface Interest {
  workerId: string
  pools: string[]
  definitions?: string[]
  /** By definition id, the newest version whose code the worker has. */
  newest?: Record<string, number>
}

export interface Claim extends Interest {
  max: number
  /** When the worker's request began, by the router's clock. */
  since: number
  requestId?: string
  /** This request has been here before. */
  again?: boolean
  /** It is going to another Queue, unless it repeats a request that this one remembers. */
  repeatOnly?: boolean
  /** The longest that the Queue may hold this call open. */
  parkMs: number
  /** The other Queues that it knows of. If the first knows of more, it answers with those and no tickets. */
  extras?: number[]
  /** Set for a polling worker's claim. */
  polling?: { versions?: Record<string, number[]> }
}

/** A worker that has held a lease for longer than `SEEN_EVERY_MS`. */
export interface BusyWorker {
  project: string
  workerId: string
}

/** How often the first Queue hears of a worker that only sends heartbeats, and stores when it saw one. */
export const SEEN_EVERY_MS = 60_000

/** The topic of a claim that listens to a Queue. */
export interface ClaimTopic extends Interest {
  since: number
  /** It knew of no hidden offer, so it has set no time to come back. */
  blind?: boolean
  /** For the first Queue: the others that it listens to. */
  extras?: number[]
}

/** An offer that a claim may now ask the run about. */
export interface Ticket {
  name: OfferName
  /** How many leases to ask the run for. */
  share: number
  /** Makes an older router, met during a deploy, report the outcome as this one always does. */
  stored: true
}

export interface Taken {
  tickets: Ticket[]
  /** The tickets are those of an earlier request with the same id. */
  repeat?: boolean
  withdrawn?: boolean
  /** Something hidden shows again after this long. */
  retryInMs?: number
  /** What is first in line now, for a claim that chooses among several Queues. */
  fronts?: Front[]
  /** From the first Queue: the others that may hold offers for this claim. */
  extras?: number[]
}

export interface TicketOutcome {
  name: OfferName
  /** The attempts that the offer still stands for. */
  remaining: number
  /** The run had nothing that this worker could take. */
  useless: boolean
}

export interface Outcomes {
  workerId: string
  settlements: TicketOutcome[]
  /** Set when the claim was made by an endpoint's handler. */
  pushed?: { endpoint: string; callId: string }
}

/** An endpoint's request for offers to make calls for. */
export interface Pull {
  endpoint: string
  interest: Interest
  maxCalls: number
  /** How many attempts one call takes. */
  perCall: number
  /** The offer of each call that is on its way, and has not claimed yet. */
  underWay: OfferName[]
}

export interface Pulled {
  /** One for each call to make, so a wide offer comes several times. */
  offers: OfferName[]
  /** How many of them, from the first, are to be called for if a newcomer is to get its turn. */
  toNewcomer?: number
  /** Something hidden shows again after this long. */
  retryInMs?: number
  /** When the newest offer was made that is in one of the endpoint's pools, and that its code does not cover. */
  unservedAt?: number
  /** From the first Queue: the others that may hold offers in the endpoint's pools. */
  extras?: number[]
}

/** The runs with work of one kind. `version` is that of the oldest. */
export interface BacklogSize extends WorkKind, Pick<OfferName, 'version'> {
  runs: number
  /** Those of them that are counted in another pool too. Only the first 1,000 of a pool are compared. */
  repeats: number
  oldestAt: number
}

/** `after` is exclusive, and `until` is not. */
export interface OffersMadeQuery {
  after: number
  until: number
  definitions?: string[]
}

/** Some offers of one lane, and how many there are. */
export interface LaneSample {
  offers: OfferName[]
  count: number
}

export interface QueueCalls {
  offer(offer: Offer): Promise<'stored' | { spread: number }>
  withdraw(name: OfferName): void
  /** An offer whose attempts have all been given out is hidden from other claims until its outcome is known. */
  take(claim: Claim): Promise<Taken>
  /** What a claim would be given first. The first Queue also names the others that may hold offers for it. */
  peek(interest: Interest): { fronts: Front[]; extras?: number[] }
  /** The first Queue also names the others that hold offers. */
  measure(): { sizes: BacklogSize[]; extras?: number[] }
  /** Says what became of the tickets that a claim took. */
  settle(outcomes: Outcomes): void
  /** Hides nothing, since the endpoint may be down. From now on the endpoint is told of new offers. */
  pull(pull: Pull): Promise<Pulled>
  /** Keeps tickets that came from another shard, so that a repeat of the request finds them here. */
  remember(taken: { claim: Claim; tickets: Ticket[] }): void
  /** Ends the worker's claims that began by `at`. The first Queue answers with the others that are in use. */
  withdrawClaims(withdrawal: { workerId: string; at: number }): number[] | undefined
  /** To the first Queue, of a worker that is too busy to claim. */
  heardFrom(worker: { workerId: string }): void
  /** To the first Queue: the polling workers that it has seen lately. */
  workers(): WorkerList
  /** To the first Queue, from another. It is answered once claims and endpoints have been told. */
  list(listing: Listing): Promise<void>
  /** For alerts: the offers of that time that still stand. The first Queue also names the others that are in use. */
  offersMade(query: OffersMadeQuery): { lanes: LaneSample[]; extras?: number[] }
  /** To another Queue, from the first. */
  listing(): Listing
}

/** Every claim and endpoint comes to this one, and learns there which others to go to. */
export const FIRST_QUEUE = 0

export const queueName = (project: string, shard: number): string => `${project}/${shard}`

export function parseQueueName(name: string): { project: string; shard: number } {
  const [project = '', shard] = name.split('/')
  return { project, shard: Number(shard) }
}

export function queueOf(platform: Platform, project: string, shard: number): Stub<QueueCalls> {
  return stub(platform, 'Queue', queueName(project, shard))
}
