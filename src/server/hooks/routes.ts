import { route } from '../http/route.ts'
import { checkHook } from './check.ts'
import { deliver } from './deliver.ts'
import { deleteHook, getHook, HOOK_ROOT, listHooks, putHook } from './store.ts'

export const hookRoutes = [
  route({
    name: 'putHook',
    method: 'PUT',
    path: '/hooks/:name',
    summary: "Create or replace a hook, which turns a third party's webhooks into events or runs",
    access: ['write'],
    body: 'HookRequest',
    answer: 'Hook',
    handle({ platform, project, params, body }) {
      checkHook(body)
      return putHook(platform, project, params.name, body)
    },
  }),
  route({
    name: 'listHooks',
    method: 'GET',
    path: '/hooks',
    summary: 'List hooks by name, without their secrets',
    access: ['read'],
    query: 'PageQuery',
    answer: 'HookList',
    handle: ({ platform, project, query }) => listHooks(platform, project, query.cursor),
  }),
  route({
    name: 'getHook',
    method: 'GET',
    path: '/hooks/:name',
    summary: 'Read a hook, without its secret',
    access: ['read'],
    answer: 'Hook',
    handle: ({ platform, project, params }) => getHook(platform, project, params.name),
  }),
  route({
    name: 'deleteHook',
    method: 'DELETE',
    path: '/hooks/:name',
    summary: 'Delete a hook',
    access: ['write'],
    answer: 'Deleted',
    async handle({ platform, project, params }) {
      await deleteHook(platform, project, params.name)
      return { deleted: true }
    },
  }),
  route({
    name: 'deliverWebhook',
    method: 'POST',
    root: HOOK_ROOT,
    path: '/:project/:name',
    summary: "Where a third party posts JSON or a form, signed as its hook's scheme says",
    access: 'open',
    answer: 'HookReceipt',
    handle: ({ platform, project, params, request }) => deliver(platform, project, params.name, request),
  }),
]
