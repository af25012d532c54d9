import { Refusal } from '../../common/errors.ts'
import { checkValueSize } from '../../common/json.ts'
import { checkInput } from '../../definition/input-schema.ts'
import type { ScheduleRequest, Schedule as ScheduleView } from '../../wire/operations.ts'
import type { Page } from '../../wire/runs.ts'
import { alertsOf, type Subscription } from '../alerts/client.ts'
import type { ScheduleCheck } from '../catalog/calls.ts'
import { planScheduleChecks } from '../catalog/client.ts'
import { resolveDefinition } from '../definitions/client.ts'
import { OVERDUE_MS } from '../platform/alarms.ts'
import { mapInParallel } from '../platform/parallel.ts'
import type { Platform } from '../platform/ports.ts'
import { stub } from '../platform/rpc.ts'
import { collectionOf } from '../projects/client.ts'
import { checkTimetable } from './cron.ts'

export type ScheduleSettings = ScheduleRequest & { id: string; project: string }

/** Those that answer with a schedule answer `undefined` if there is none. */
export interface ScheduleCalls {
  /** It calls no run, since a run's own isolate may be waiting for it. So its answer may lack the last outcome. */
  put(settings: ScheduleSettings): ScheduleView
  /** Also asks after its runs, and sets a lost alarm again. `maxInputLength` leaves out an input whose JSON is longer. */
  read(options: { maxInputLength?: number }): Promise<ScheduleView | undefined>
  /** Ticks that pass during a pause are not made up for. */
  setPaused(paused: boolean): Promise<ScheduleView | undefined>
  /** Answers whether there was one. */
  remove(): Promise<boolean>
  subscribe(subscription: Subscription): void
}

/** Keeps a full page of schedules under the size of a reply. */
const MAX_LISTED_INPUT_LENGTH = 16_000

export const scheduleOf = (platform: Platform, project: string, id: string) =>
  stub<ScheduleCalls>(platform, 'Schedule', `${project}/${id}`)

const notFound = (project: string, id: string): Refusal =>
  new Refusal('not_found', `Project "${project}" has no schedule "${id}".`)

export async function putSchedule(platform: Platform, settings: ScheduleSettings): Promise<ScheduleView> {
  const schedule = await storeSchedule(platform, settings)
  await planScheduleChecks(platform, { next: nextCheck(schedule) })
  if (schedule.last_run_id === undefined) return schedule
  return (await scheduleOf(platform, settings.project, settings.id).read({})) ?? schedule
}

/** The sweep does not look after the schedule until a check is planned for it. */
export async function storeSchedule(platform: Platform, settings: ScheduleSettings): Promise<ScheduleView> {
  if (settings.input !== undefined) checkValueSize('input', settings.input)
  const { project, id } = settings
  checkTimetable(settings, platform.now())
  const { input_schema } = (await resolveDefinition(platform, project, settings.definition_id)).body
  checkInput(input_schema, settings.input)
  // A live schedule must be in the index. It is added first in case of a crash, and again in case of a racing delete.
  const index = collectionOf(platform, project, 'schedules')
  await index.put(id, id)
  const schedule = await scheduleOf(platform, project, id).put(settings)
  const { hasHadAlerts } = await index.put(id, id)
  if (hasHadAlerts) await scheduleOf(platform, project, id).subscribe(await alertsOf(platform, project).subscription())
  return schedule
}

function nextCheck({ project, id, next }: ScheduleView): ScheduleCheck[] {
  return next.slice(0, 1).map((tick) => ({ project, id, at: Date.parse(tick) + OVERDUE_MS }))
}

/** For the sweep. Reading a schedule sets its alarm again if that was lost. Resolves to the check that follows. */
export async function checkSchedule(
  platform: Platform,
  { project, id }: Omit<ScheduleCheck, 'at'>,
): Promise<ScheduleCheck[]> {
  const schedule = await scheduleOf(platform, project, id).read({ maxInputLength: 0 })
  return schedule ? nextCheck(schedule) : []
}

export async function getSchedule(platform: Platform, project: string, id: string): Promise<ScheduleView> {
  const schedule = await scheduleOf(platform, project, id).read({})
  if (!schedule) throw notFound(project, id)
  return schedule
}

export async function pauseSchedule(
  platform: Platform,
  project: string,
  id: string,
  paused: boolean,
): Promise<ScheduleView> {
  const schedule = await scheduleOf(platform, project, id).setPaused(paused)
  if (!schedule) throw notFound(project, id)
  if (!paused) await planScheduleChecks(platform, { next: nextCheck(schedule) })
  return schedule
}

export async function deleteSchedule(platform: Platform, project: string, id: string): Promise<void> {
  const index = collectionOf(platform, project, 'schedules')
  const existed = await scheduleOf(platform, project, id).remove()
  await index.remove(id)
  // A racing put may have brought it back before the index let go.
  if (await scheduleOf(platform, project, id).read({ maxInputLength: 0 })) await index.put(id, id)
  if (!existed) throw notFound(project, id)
}

export async function listSchedules(
  platform: Platform,
  project: string,
  cursor?: string,
): Promise<{ schedules: ScheduleView[]; page: Page }> {
  const { entries, page } = await collectionOf(platform, project, 'schedules').list(cursor)
  const schedules = await mapInParallel(entries, (id) =>
    scheduleOf(platform, project, id).read({ maxInputLength: MAX_LISTED_INPUT_LENGTH }),
  )
  return { schedules: schedules.filter((schedule) => schedule !== undefined), page }
}
