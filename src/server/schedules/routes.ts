import { checkValueSize } from '../../common/json.ts'
import { route } from '../http/route.ts'
import { deleteSchedule, getSchedule, listSchedules, pauseSchedule, putSchedule } from './client.ts'

export const scheduleRoutes = [
  route({
    name: 'putSchedule',
    method: 'PUT',
    path: '/schedules/:schedule_id',
    summary: 'Create or replace a schedule',
    access: ['write'],
    body: 'ScheduleRequest',
    answer: 'Schedule',
    handle({ platform, project, params, body }) {
      if (body.input !== undefined) checkValueSize('input', body.input)
      return putSchedule(platform, { id: params.schedule_id, project, ...body })
    },
  }),
  route({
    name: 'listSchedules',
    method: 'GET',
    path: '/schedules',
    summary: 'List schedules by id',
    access: ['read'],
    query: 'PageQuery',
    answer: 'ScheduleList',
    handle: ({ platform, project, query }) => listSchedules(platform, project, query.cursor),
  }),
  route({
    name: 'getSchedule',
    method: 'GET',
    path: '/schedules/:schedule_id',
    summary: 'Read a schedule',
    access: ['read'],
    answer: 'Schedule',
    handle: ({ platform, project, params }) => getSchedule(platform, project, params.schedule_id),
  }),
  route({
    name: 'pauseSchedule',
    method: 'POST',
    path: '/schedules/:schedule_id/pause',
    summary: 'Stop a schedule from starting runs',
    access: ['write'],
    body: 'EmptyRequest',
    answer: 'Schedule',
    handle: ({ platform, project, params }) => pauseSchedule(platform, project, params.schedule_id, true),
  }),
  route({
    name: 'resumeSchedule',
    method: 'POST',
    path: '/schedules/:schedule_id/resume',
    summary: 'Let a paused schedule go on from its next tick',
    access: ['write'],
    body: 'EmptyRequest',
    answer: 'Schedule',
    handle: ({ platform, project, params }) => pauseSchedule(platform, project, params.schedule_id, false),
  }),
  route({
    name: 'deleteSchedule',
    method: 'DELETE',
    path: '/schedules/:schedule_id',
    summary: 'Delete a schedule; its runs stay',
    access: ['write'],
    answer: 'Deleted',
    async handle({ platform, project, params }) {
      await deleteSchedule(platform, project, params.schedule_id)
      return { deleted: true }
    },
  }),
]
