/** The claim and the reports that a handler makes with its call's token, which opens no other route. */
import { Refusal } from '../../common/errors.ts'
import { fingerprint } from '../../common/hash.ts'
import { isObject } from '../../common/json.ts'
import { sameSecret } from '../../common/same-secret.ts'
import { deriveKey } from '../../common/token.ts'
import { DEFAULT_LEASE_MS, type Lease, type LeaseTerms, type ReportAnswer } from '../../wire/steps.ts'
import { claimOffer } from '../dispatch/claims.ts'
import type { Rivals } from '../dispatch/client.ts'
import { reportBatch } from '../dispatch/report-routes.ts'
import { readStepNews } from '../dispatch/step-news.ts'
import { bearerOf } from '../http/auth.ts'
import type { Handler, Route } from '../http/route.ts'
import type { Platform } from '../platform/ports.ts'
import { leasedReads } from '../platform/read-lease.ts'
import { endpointOf, PERMIT_MS, type Permit } from './client.ts'
import { lookLater, reportGivingWay } from './giving-way.ts'
import { type CallClaims, readCallToken } from './token.ts'

type Grant = CallClaims & Permit
type CallTo<Name extends 'claimSteps' | 'reportSteps' | 'readStepNews'> = Parameters<Handler<Name>['handle']>[0]

const NO_LEASE = 'unknown'

const permits = leasedReads<Permit>(PERMIT_MS, 2_000)

/** For a request with a call's token: its project, and what serves it in place of the route's own handler. */
export async function authorizeCall(
  platform: Platform,
  request: Request,
  route: Route,
): Promise<({ project: string } & Pick<Route, 'handle'>) | undefined> {
  const token = bearerOf(request) ?? ''
  const claims = route.access === 'open' ? undefined : readCallToken(token)?.claims
  if (!claims) return undefined
  const { project, endpoint, expiresAt } = claims
  if (!(platform.now() < expiresAt)) throw new Refusal('unauthorized', "The call's token has expired.")
  const permit = await permits.get(platform, token, () => endpointOf(platform, project, endpoint).permit(token))
  if (!permit) throw new Refusal('unauthorized', "The call's token is not from this engine, or its endpoint is gone.")
  const grant = { ...claims, ...permit }
  if (route.name === 'claimSteps') return { project, handle: (call) => claim(grant, call as CallTo<'claimSteps'>) }
  if (route.name === 'reportSteps') return { project, handle: (call) => report(grant, call as CallTo<'reportSteps'>) }
  if (route.name === 'readStepNews')
    return { project, handle: (call) => readNews(grant, call as CallTo<'readStepNews'>) }
  throw new Refusal('forbidden', "A call's token is only for claiming and reporting that call's steps.")
}

async function claim(grant: Grant, { platform, body }: CallTo<'claimSteps'>): Promise<{ leases: Lease[] }> {
  const { project, endpoint, callId, runId } = grant
  const { run_id, max = 1, wait_ms: _wait, definitions: _definitions, recheck: _recheck, ...asked } = body
  if (runId === undefined || run_id !== runId) {
    throw new Refusal('forbidden', "A call's token reaches only the run that the call names.", { field: 'run_id' })
  }
  const terms = narrowTerms(grant, asked)
  const requestId = terms.request_id ?? platform.randomHex(16)
  const { shard, name } = await endpointOf(platform, project, endpoint).admit({ callId, requestId })
  lookLater(platform, grant)
  const leases = await claimOffer(platform, project, shard, { name, share: max, stored: true }, terms, {
    endpoint,
    callId,
  })
  return { leases: leases.map((lease) => sealed(grant, lease)) }
}

async function report(grant: Grant, call: CallTo<'reportSteps'>): Promise<unknown> {
  const { items, take, ...asked } = call.body
  const terms = narrowTerms(grant, asked)
  const body = {
    ...terms,
    items: items.map((item) => unsealedItem(grant, item)),
    take: terms.pools.length > 0 ? take : {},
  }
  const send = (rivals?: Rivals) => reportBatch({ ...call, body }, rivals)
  const takesMore = Object.values(body.take ?? {}).some((count) => count > 0)
  const { answers, leases } = await (takesMore ? reportGivingWay(call.platform, grant, send) : send())
  return {
    answers: answers.map((answer) => sealedAnswer(grant, answer)),
    leases: leases.map((lease) => sealed(grant, lease)),
  }
}

async function readNews(grant: Grant, { caller, params, body }: CallTo<'readStepNews'>): Promise<ReportAnswer> {
  return sealedAnswer(grant, await readStepNews(caller, unsealed(grant, params.lease_id), body))
}

function narrowTerms({ workerId, callId, pools }: Grant, asked: LeaseTerms): LeaseTerms & { pools: string[] } {
  return {
    ...asked,
    worker_id: workerId,
    // A repeat is given the first request's leases, so it must not pass for a request of another call.
    request_id: asked.request_id && fingerprint(callId, asked.request_id),
    lease_ms: DEFAULT_LEASE_MS,
    pools: asked.pools?.length ? pools.filter((pool) => asked.pools?.includes(pool)) : pools,
  }
}

/** The handler sees a lease's id only with a seal that is good for its call. So it can name no other lease. */
const seal = ({ sealKey }: Grant, leaseId: string): string => `${leaseId}.${deriveKey(sealKey, leaseId).slice(0, 32)}`

const sealed = (grant: Grant, lease: Lease): Lease => ({ ...lease, lease_id: seal(grant, lease.lease_id) })

/** The answer about a step from code may bring that step's lease. */
const sealedAnswer = (grant: Grant, answer: ReportAnswer): ReportAnswer =>
  'lease' in answer && answer.lease ? { ...answer, lease: sealed(grant, answer.lease) } : answer

/** An id with no good seal becomes one that names no lease. */
function unsealed(grant: Grant, sealedId: string): string {
  const [leaseId = ''] = sealedId.split('.')
  return sameSecret(sealedId, seal(grant, leaseId)) ? leaseId : NO_LEASE
}

/** An item that is malformed is left for the route to refuse. */
function unsealedItem(grant: Grant, item: unknown): unknown {
  if (!isObject(item) || typeof item.lease_id !== 'string') return item
  const lease_id = unsealed(grant, item.lease_id)
  const { step } = item
  if (!isObject(step) || typeof step.lease_id !== 'string') return { ...item, lease_id }
  const ofStep = unsealed(grant, step.lease_id)
  return { ...item, lease_id: ofStep === NO_LEASE ? NO_LEASE : lease_id, step: { ...step, lease_id: ofStep } }
}
