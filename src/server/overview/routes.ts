import type { Handlers } from '../http/route.ts'
import { EXPOSITION_TYPE } from './exposition.ts'
import { readMetrics } from './metrics.ts'
import { readOverview } from './overview.ts'

export const overviewHandlers = {
  getOverview: {
    summary: "Count each definition's runs over a time, with their durations, cost, errors and backlog",
    access: ['read'],
    limits: 'hides',
    handle: ({ caller, project, query }) => readOverview(caller, project, query),
  },
  getMetrics: {
    summary: "Read the project's metrics, for Prometheus",
    access: ['read'],
    limits: 'hides',
    handle: async ({ caller, project }) =>
      new Response(await readMetrics(caller, project), { headers: { 'content-type': EXPOSITION_TYPE } }),
  },
} satisfies Partial<Handlers>
