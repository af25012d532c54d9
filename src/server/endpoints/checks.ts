/** The sweep looks in on an endpoint for as long as that has work, as it does on a schedule, in case its alarm is lost. */
import type { ScheduleCheck } from '../catalog/calls.ts'
import { planScheduleChecks } from '../catalog/client.ts'
import { OVERDUE_MS } from '../platform/alarms.ts'
import type { Platform } from '../platform/ports.ts'
import { type EndpointAddress, endpointOf } from './client.ts'

/** No schedule's id has a slash. */
const PREFIX = 'endpoint/'

const nextCheck = (platform: Platform, { project, name }: EndpointAddress): ScheduleCheck => ({
  project,
  id: PREFIX + name,
  at: platform.now() + OVERDUE_MS,
})

export const planEndpointCheck = (platform: Platform, address: EndpointAddress): Promise<void> =>
  planScheduleChecks(platform, { next: [nextCheck(platform, address)] })

export const isEndpointCheck = ({ id }: ScheduleCheck): boolean => id.startsWith(PREFIX)

/** Resolves to the checks that follow from this one. */
export async function checkEndpoint(platform: Platform, { project, id }: ScheduleCheck): Promise<ScheduleCheck[]> {
  const name = id.slice(PREFIX.length)
  return (await endpointOf(platform, project, name).repair()) ? [nextCheck(platform, { project, name })] : []
}
