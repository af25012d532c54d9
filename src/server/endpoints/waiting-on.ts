import type { Endpoint } from '../../wire/push.ts'
import type { Run, WaitingOn } from '../../wire/runs.ts'
import { endpointsServing } from '../definitions/client.ts'
import type { Caller } from '../platform/caller.ts'
import { endpointOf } from './client.ts'

/** A run does not know who serves its pools. If it waits for an endpoint that is failing or full, this says so. */
export async function endpointTrouble(
  { platform }: Caller,
  { project, definition_id }: Run,
  waiting: WaitingOn,
): Promise<Partial<WaitingOn> | undefined> {
  const names = (await endpointsServing(platform, project, definition_id)) ?? []
  const endpoints = await Promise.all(names.map((name) => endpointOf(platform, project, name).read()))
  return endpoints.map((endpoint) => endpoint && troubleWith(endpoint, waiting)).find(Boolean)
}

function troubleWith(endpoint: Endpoint, { pool = '', step_key }: WaitingOn): Partial<WaitingOn> | undefined {
  const { name, pools, failure, calls_in_flight, max_concurrency } = endpoint
  if (!pools.includes(pool)) return undefined
  const waiting = `Waiting for the endpoint ${name} to take ${step_key}.`
  if (failure) return { endpoint: name, message: `${waiting} ${failure.message}`, until: failure.retry_at }
  if (calls_in_flight < max_concurrency) return undefined
  return { endpoint: name, message: `${waiting} It is at its max_concurrency of ${max_concurrency}.` }
}
