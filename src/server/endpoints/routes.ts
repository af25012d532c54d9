import { Refusal } from '../../common/errors.ts'
import { refusalAt } from '../../common/field-path.ts'
import { isSoundSecret, SECRET_RULE } from '../../common/standard-webhooks.ts'
import type { Handlers } from '../http/route.ts'
import { checkedUrl } from '../outbound/target.ts'
import { deleteEndpoint, getEndpoint, listEndpoints, putEndpoint } from './store.ts'

export const endpointHandlers = {
  putEndpoint: {
    summary: 'Create or replace an endpoint: publish the workflows that it serves, and call it when they have work',
    // It has the engine call an address, publish what that answers, and hand it the inputs of steps.
    access: ['admin'],
    handle({ platform, request, key, project, params: { name }, body }) {
      const { url, binding, secret } = body
      if (url === undefined && binding === undefined) throw refusalAt(['url'], 'is required unless there is a binding')
      if (url !== undefined && binding !== undefined)
        throw refusalAt(['url'], 'must be left out when there is a binding')
      if (binding !== undefined && key) {
        const message = 'Bindings belong to the whole deployment, so only its admin key may name one.'
        throw new Refusal('forbidden', message, { field: 'binding' })
      }
      if (!isSoundSecret(secret)) throw refusalAt(['secret'], SECRET_RULE)
      const settings = { ...body, url: url && checkedUrl(url), origin: new URL(request.url).origin }
      return putEndpoint(platform, { project, name }, settings)
    },
  },
  listEndpoints: {
    summary: 'List endpoints by name, with their health and without their secrets',
    access: ['read'],
    handle: ({ platform, project, query }) => listEndpoints(platform, project, query.cursor),
  },
  getEndpoint: {
    summary: 'Read an endpoint, with its health and without its secret',
    access: ['read'],
    handle: ({ platform, project, params: { name } }) => getEndpoint(platform, { project, name }),
  },
  deleteEndpoint: {
    summary: 'Delete an endpoint; the steps that it has begun can still be reported',
    access: ['admin'],
    async handle({ platform, project, params: { name } }) {
      await deleteEndpoint(platform, { project, name })
      return { deleted: true }
    },
  },
} satisfies Partial<Handlers>
