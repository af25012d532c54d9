import { definitionRoutes } from './definitions/routes.ts'
import { workerRoutes } from './dispatch/claim-routes.ts'
import { reportRoutes } from './dispatch/report-routes.ts'
import { eventRoutes } from './events/routes.ts'
import { hookRoutes } from './hooks/routes.ts'
import { describeApi } from './http/openapi.ts'
import { type Route, route } from './http/route.ts'
import { adminRoutes } from './projects/routes.ts'
import { bulkRoutes } from './runs/bulk-routes.ts'
import { runRoutes } from './runs/routes.ts'
import { scheduleRoutes } from './schedules/routes.ts'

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
