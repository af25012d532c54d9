import { describeApi } from '../http/openapi.ts'
import { type Route, route } from '../http/route.ts'
import { adminRoutes } from './admin.ts'
import { bulkRoutes } from './bulk.ts'
import { definitionRoutes } from './definitions.ts'
import { eventRoutes } from './events.ts'
import { hookRoutes } from './hooks.ts'
import { reportRoutes } from './reports.ts'
import { runRoutes } from './runs.ts'
import { scheduleRoutes } from './schedules.ts'
import { workerRoutes } from './workers.ts'

export const ROUTES: readonly Route[] = [
  ...definitionRoutes,
  ...runRoutes,
  ...eventRoutes,
  ...bulkRoutes,
  ...workerRoutes,
  ...reportRoutes,
  ...hookRoutes,
  ...scheduleRoutes,
  ...adminRoutes,
  route({
    name: 'health',
    method: 'GET',
    root: '',
    path: '/healthz',
    summary: 'Say that the engine is up',
    access: 'open',
    answer: 'Done',
    handle: () => ({ ok: true }),
  }),
  route({
    name: 'describeApi',
    method: 'GET',
    path: '/openapi.json',
    summary: 'This document',
    access: 'open',
    answer: 'OpenApi',
    handle: () => describeApi(ROUTES),
  }),
]
