/** An Endpoint is the engine's side of one handler: it takes offers as a worker would, and calls the handler for each. */
import type { Endpoint, EndpointRequest } from '../../wire/push.ts'
import type { Interest, OfferName } from '../dispatch/client.ts'
import type { Platform } from '../platform/ports.ts'
import { type Stub, stub } from '../platform/rpc.ts'

/** For this long after the handler last said which code it has, it is not asked again. */
export const CODE_TRUSTED_MS = 2_000
/** How long a start waits for the handler to say that. */
export const LONGEST_START_WAIT_MS = 3_000
/** How long a router reuses a `Permit`. */
export const PERMIT_MS = 15_000

export interface EndpointAddress {
  project: string
  name: string
}

export interface EndpointSettings extends Omit<EndpointRequest, 'project'> {
  /** Where the request came to, which is the handler's way back unless `STEPWARD_PUBLIC_URL` is set. */
  origin: string
}

/** From a Queue. */
export interface OfferNews {
  shard: number
  /** The offer is in one of the endpoint's pools, but for code that it is not known to have. */
  unserved?: boolean
  /** The call whose claim has left some of its offer. */
  claimedBy?: string
}

/** What the router needs to act for the holder of a call's token. */
export interface Permit {
  /** Seals the ids of the call's leases. */
  sealKey: string
  /** Those that it may take steps from: none once the call is over or the endpoint deleted. */
  pools: string[]
  /** Set while the endpoint has no room for another call: what it serves. */
  fullFor?: Interest
}

export interface EndpointCalls {
  /** Stores nothing unless the handler answers, reaches the engine, and has definitions that can be published. */
  put(settings: EndpointSettings): Promise<Endpoint>
  /** Also sets the alarm again if that was lost. */
  read(): Endpoint | undefined
  /** Answers whether there was one. Steps that have begun can still be reported. */
  remove(): Promise<boolean>
  /** Once this is answered, the alarm is set. `false` if there is no such endpoint. */
  notify(news: OfferNews): Promise<boolean>
  /** Asks the handler which code it has, unless it said so a moment ago or is failing. Waits only briefly. */
  noticeDeploy(): Promise<{ trustedForMs: number }>
  /** Nothing for a token that this endpoint did not sign. */
  permit(token: string): Permit | undefined
  /** Lets a call claim once, and repeat that request. Answers with the offer that the call was made for. */
  admit(claim: { callId: string; requestId: string }): { shard: number; name: OfferName }
  /** For the sweep. Answers whether it must look again. */
  repair(): Promise<boolean>
}

export const endpointOf = (platform: Platform, project: string, name: string): Stub<EndpointCalls> =>
  stub(platform, 'Endpoint', `${project}/${name}`)
