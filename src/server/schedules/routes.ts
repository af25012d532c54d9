import type { Handlers } from '../http/route.ts'
import { deleteSchedule, getSchedule, listSchedules, pauseSchedule, putSchedule } from './client.ts'

export const scheduleHandlers = {
  putSchedule: {
    summary: 'Create or replace a schedule',
    access: ['write'],
    handle: ({ platform, project, params, body }) =>
      putSchedule(platform, { id: params.schedule_id, project, ...body }),
  },
  listSchedules: {
    summary: 'List schedules by id',
    access: ['read'],
    handle: ({ platform, project, query }) => listSchedules(platform, project, query.cursor),
  },
  getSchedule: {
    summary: 'Read a schedule',
    access: ['read'],
    handle: ({ platform, project, params }) => getSchedule(platform, project, params.schedule_id),
  },
  pauseSchedule: {
    summary: 'Stop a schedule from starting runs',
    access: ['write'],
    handle: ({ platform, project, params }) => pauseSchedule(platform, project, params.schedule_id, true),
  },
  resumeSchedule: {
    summary: 'Let a paused schedule go on from its next tick',
    access: ['write'],
    handle: ({ platform, project, params }) => pauseSchedule(platform, project, params.schedule_id, false),
  },
  deleteSchedule: {
    summary: 'Delete a schedule; its runs stay',
    access: ['write'],
    async handle({ platform, project, params }) {
      await deleteSchedule(platform, project, params.schedule_id)
      return { deleted: true }
    },
  },
} satisfies Partial<Handlers>
