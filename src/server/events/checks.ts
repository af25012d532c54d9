/** The sweep looks in on a mailbox that holds an event which only its alarm would deliver, until it has none. */
import type { ScheduleCheck } from '../catalog/calls.ts'
import { planScheduleChecks } from '../catalog/client.ts'
import { OVERDUE_MS } from '../platform/alarms.ts'
import type { Platform } from '../platform/ports.ts'
import { mailboxNamed } from './client.ts'

/** No schedule's id has a slash. */
const PREFIX = 'mailbox/'
/** Checks for the same time share a row. */
const ROUNDED_TO_MS = 60_000

function nextCheck(platform: Platform, name: string): ScheduleCheck {
  const at = platform.now() + OVERDUE_MS
  return { project: '', id: PREFIX + name, at: at - (at % ROUNDED_TO_MS) }
}

export const planMailboxCheck = (platform: Platform, name: string): Promise<void> =>
  planScheduleChecks(platform, { next: [nextCheck(platform, name)] })

export const isMailboxCheck = ({ id }: ScheduleCheck): boolean => id.startsWith(PREFIX)

/** Resolves to the checks that follow from this one. */
export async function checkMailbox(platform: Platform, { id }: ScheduleCheck): Promise<ScheduleCheck[]> {
  const name = id.slice(PREFIX.length)
  return (await mailboxNamed(platform, name).repair()) ? [nextCheck(platform, name)] : []
}
