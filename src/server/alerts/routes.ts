import type { Handlers } from '../http/route.ts'
import { enableSweep } from '../sweep/enable.ts'
import { planAlertsCheck } from './checks.ts'
import { alertsOf } from './client.ts'

export const alertHandlers = {
  putAlert: {
    summary: 'Create or replace an alert, which posts a message when something happens',
    // It has the engine call an address, and send it the errors of every run.
    access: ['admin'],
    async handle({ platform, request, project, params: { name }, body }) {
      const alert = await alertsOf(platform, project).put({ ...body, name, origin: new URL(request.url).origin })
      enableSweep(platform)
      await planAlertsCheck(platform, project)
      return alert
    },
  },
  listAlerts: {
    summary: 'List alerts by name, with their health and without their secrets',
    access: ['read'],
    handle: async ({ platform, project }) => ({ alerts: await alertsOf(platform, project).list() }),
  },
  getAlert: {
    summary: 'Read an alert, with its health and without its secret',
    access: ['read'],
    handle: ({ platform, project, params }) => alertsOf(platform, project).get(params),
  },
  listAlertDeliveries: {
    summary: "List an alert's latest messages, or those that were given up, newest first",
    access: ['read'],
    handle: async ({ platform, project, params: { name }, query: { status } }) => ({
      deliveries: await alertsOf(platform, project).deliveries({ name, status }),
    }),
  },
  testAlert: {
    summary: 'Post a test message once, and say how the receiver answered',
    access: ['admin'],
    handle: ({ platform, project, params }) => alertsOf(platform, project).test(params),
  },
  deleteAlert: {
    summary: 'Delete an alert, with the messages that it has yet to deliver',
    access: ['admin'],
    async handle({ platform, project, params }) {
      await alertsOf(platform, project).remove(params)
      return { deleted: true }
    },
  },
} satisfies Partial<Handlers>
