import { jsonBytes } from '../../common/json.ts'
import type { Endpoint } from '../../wire/push.ts'
import type { Run, WaitingOn } from '../../wire/runs.ts'
import { endpointsServing } from '../definitions/client.ts'
import { logUnlessRefusal } from '../platform/alarms.ts'
import { answerBudget } from '../platform/in-flight.ts'
import type { Platform } from '../platform/ports.ts'
import { within } from '../platform/waiting.ts'
import { endpointOf } from './client.ts'

/** A read of a run does not depend on any other object. */
const LONGEST_WAIT_MS = 1_000

/**
 * A run does not know who serves its pools. If it waits for an endpoint that is failing or full, this says so,
 * unless there is no room to hold the `answer` that the run is part of meanwhile.
 */
export async function withEndpointTrouble(platform: Platform, run: Run, answer: object = run): Promise<Run> {
  const { project, definition_id, waiting_on } = run
  if (waiting_on?.reason !== 'worker') return run
  let explained = waiting_on
  const explain = async (): Promise<void> => {
    const names = (await endpointsServing(platform, project, definition_id)) ?? []
    const endpoints = await Promise.all(names.map((name) => endpointOf(platform, project, name).read()))
    const troubles = endpoints.map((endpoint) => endpoint && troubleWith(endpoint, waiting_on))
    explained = { ...waiting_on, ...troubles.find(Boolean) }
  }
  await answerBudget(platform).ifRoom(platform, jsonBytes(answer), () =>
    within(
      platform,
      LONGEST_WAIT_MS,
      explain().catch((error: unknown) => logUnlessRefusal(platform, error)),
    ),
  )
  return { ...run, waiting_on: explained }
}

function troubleWith(endpoint: Endpoint, { pool = '', step_key }: WaitingOn): Partial<WaitingOn> | undefined {
  const { name, pools, failure, calls_in_flight, max_concurrency } = endpoint
  if (!pools.includes(pool)) return undefined
  const waiting = `Waiting for the endpoint ${name} to take ${step_key}.`
  if (failure) return { endpoint: name, message: `${waiting} ${failure.message}`, until: failure.retry_at }
  if (calls_in_flight < max_concurrency) return undefined
  return { endpoint: name, message: `${waiting} It is at its max_concurrency of ${max_concurrency}.` }
}
