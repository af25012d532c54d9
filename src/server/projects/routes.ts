import { refusalAt } from '../../common/field-path.ts'
import { eraseRun, eraseSubject } from '../erasure/erase.ts'
import { checkedTime } from '../http/inputs.ts'
import { route } from '../http/route.ts'
import { getRetention, setRetention, sweep } from '../sweep/sweep.ts'
import { createKey, listKeys, revokeKey } from './keys.ts'

export const adminRoutes = [
  route({
    name: 'createKey',
    method: 'POST',
    path: '/keys',
    summary: 'Make a key for one project; the answer is the only place that shows it',
    access: ['admin'],
    limits: 'refuses',
    body: 'KeyRequest',
    answer: 'CreatedKey',
    handle({ platform, key, project, body }) {
      const expires_at = checkedTime('expires_at', body.expires_at)
      if (expires_at && Date.parse(expires_at) <= platform.now()) {
        throw refusalAt(['expires_at'], `is ${expires_at}, which has passed`)
      }
      return createKey(platform, project, { ...body, expires_at }, key)
    },
  }),
  route({
    name: 'listKeys',
    method: 'GET',
    path: '/keys',
    summary: "List a project's keys",
    access: ['admin'],
    limits: 'hides',
    query: 'PageQuery',
    answer: 'KeyList',
    handle: ({ caller, project, query }) => listKeys(caller, project, query.cursor),
  }),
  route({
    name: 'revokeKey',
    method: 'DELETE',
    path: '/keys/:key_id',
    summary: 'Revoke a key; it stops working within 30 seconds',
    access: ['admin'],
    limits: 'hides',
    answer: 'Deleted',
    async handle({ caller, params }) {
      await revokeKey(caller, params.key_id)
      return { deleted: true }
    },
  }),
  route({
    name: 'eraseRun',
    method: 'DELETE',
    path: '/runs/:run_id',
    summary: 'Erase an ended run and every run under it',
    access: ['admin'],
    limits: 'hides',
    answer: 'Erasure',
    handle: ({ caller, params }) => eraseRun(caller, params.run_id),
  }),
  route({
    name: 'eraseSubject',
    method: 'DELETE',
    path: '/subjects/:user_id',
    summary: 'Erase every ended tree of runs with this correlation.user_id',
    access: ['admin'],
    answer: 'Erasure',
    handle: ({ caller, project, params }) => eraseSubject(caller, project, params.user_id),
  }),
  route({
    name: 'getProject',
    method: 'GET',
    path: '/projects/:project',
    summary: "Read a project's retention",
    access: ['read', 'admin'],
    answer: 'Retention',
    handle: ({ platform, project }) => getRetention(platform, project),
  }),
  route({
    name: 'putProject',
    method: 'PUT',
    path: '/projects/:project',
    summary: 'Set how long a project keeps ended runs',
    access: ['admin'],
    body: 'ProjectSettings',
    answer: 'Retention',
    handle: ({ platform, project, body }) => setRetention(platform, project, body),
  }),
  route({
    name: 'sweep',
    method: 'POST',
    path: '/sweep',
    summary: 'Wake overdue runs and erase those past their retention, in every project',
    access: 'deployment',
    body: 'EmptyRequest',
    answer: 'SweepReport',
    handle: ({ platform }) => sweep(platform),
  }),
]
