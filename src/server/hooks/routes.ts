import type { Handlers } from '../http/route.ts'
import { checkHook } from './check.ts'
import { deliver } from './deliver.ts'
import { deleteHook, getHook, listDeliveries, listHooks, putHook } from './store.ts'

export const hookHandlers = {
  putHook: {
    summary: "Create or replace a hook, which turns a third party's webhooks into events or runs",
    access: ['write'],
    handle({ platform, project, params, body }) {
      checkHook(body)
      return putHook(platform, project, params.name, body)
    },
  },
  listHooks: {
    summary: 'List hooks by name, without their secrets',
    access: ['read'],
    handle: ({ platform, project, query }) => listHooks(platform, project, query.cursor),
  },
  getHook: {
    summary: 'Read a hook, without its secret',
    access: ['read'],
    handle: ({ platform, project, params }) => getHook(platform, project, params.name),
  },
  listHookDeliveries: {
    summary: "List what became of a hook's latest deliveries, and count the calls that it refused",
    access: ['read'],
    handle: ({ platform, project, params }) => listDeliveries(platform, project, params.name),
  },
  deleteHook: {
    summary: 'Delete a hook',
    access: ['write'],
    async handle({ platform, project, params }) {
      await deleteHook(platform, project, params.name)
      return { deleted: true }
    },
  },
  deliverWebhook: {
    summary: "Where a third party posts JSON or a form, signed as its hook's scheme says",
    access: 'open',
    handle: ({ platform, project, params, request }) => deliver(platform, project, params.name, request),
  },
} satisfies Partial<Handlers>
