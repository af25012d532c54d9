import { expect } from 'vitest'
import { bodyOf } from '../engine/nodes.ts'

/** The answer to a call that must be refused, with its HTTP status as `http`. */
export function refusal(call) {
  return call.then(
    (body) => expect.unreachable(`it was accepted: ${JSON.stringify(body).slice(0, 300)}`),
    (error) => error.cause ?? Promise.reject(error),
  )
}

/** What a client and a worker do, over any `request(method, path, body)` that resolves to `{ status, body }`. */
export function driverOver(request, claimDefaults = {}) {
  const calling =
    (method) =>
    async (path, body = undefined) => {
      const answer = await request(method, path, body)
      if (answer.status === 200) return answer.body
      const cause = { http: answer.status, ...answer.body }
      throw new Error(`${method} ${path}: ${JSON.stringify(cause)}`, { cause })
    }
  const [get, post, put, remove] = ['GET', 'POST', 'PUT', 'DELETE'].map(calling)
  let defined = 0

  const define = (id, definition, fields = {}) => post('/definitions', { id, body: bodyOf(definition), ...fields })
  const start = async (definition_id, input = undefined, fields = {}) =>
    (await post('/runs', { definition_id, input, ...fields })).run_id
  const claim = async (terms = {}) =>
    (await post('/steps/claim', { worker_id: 'w', max: 100, wait_ms: 0, ...claimDefaults, ...terms })).leases
  const send = (lease, type, body = {}) => post(`/steps/${lease.lease_id}/${type}`, body)
  const report = (items, fields = {}) => post('/steps/report', { worker_id: 'w', items, ...fields })

  async function allPages(path, field) {
    const items = []
    for (let cursor = ''; ; ) {
      const answer = await get(path + cursor)
      items.push(...answer[field])
      if (!answer.page.has_more) return items
      cursor = `${path.includes('?') ? '&' : '?'}cursor=${encodeURIComponent(answer.page.next_cursor)}`
    }
  }

  return {
    ...{ get, post, put, delete: remove, define, start, claim, send, report, allPages },
    /** Stores a definition under a new id and starts it. */
    async launch(definition, input = undefined, fields = {}) {
      const { id } = await define(`flow_${++defined}`, definition, { project: fields.project })
      return start(id, input, fields)
    },
    async lease(terms = {}) {
      const leases = await claim({ max: 1, ...terms })
      expect(leases, 'one attempt is on offer').toHaveLength(1)
      return leases[0]
    },
    complete: (lease, output = undefined, fields = {}) => send(lease, 'complete', { output, ...fields }),
    fail: (lease, errorClass = 'fatal', fields = {}) =>
      send(lease, 'fail', { error: { class: errorClass, message: 'boom' }, ...fields }),
    /** Answers every attempt on offer until none is, and lists the leases. By default an output is the input. */
    async serve(resultOf = ({ input }) => ({ output: input }), terms = {}) {
      const served = []
      for (let leases = await claim(terms); leases.length > 0; leases = await claim(terms)) {
        served.push(...leases)
        await report(
          leases.flatMap((lease) => {
            const { lease_id, effect } = lease
            const result = resultOf(lease)
            const item = { lease_id, type: result.error ? 'fail' : 'complete', ...result }
            return effect === 'at_most_once' ? [{ lease_id, type: 'started' }, item] : [item]
          }),
        )
      }
      return served
    },
    run: (id) => get(`/runs/${id}/result?wait_ms=0`),
    detail: (id) => get(`/runs/${id}`),
    list: (query = '') => allPages(`/runs?${query}`, 'runs'),
    async journal(id) {
      const events = []
      for (let page = { has_more: true }; page.has_more; events.push(...page.events)) {
        page = await get(`/runs/${id}/events?after=${events.length - 1}`)
      }
      return events
    },
    control: (id, action, body = {}) => post(`/runs/${id}/${action}`, body),
    publish: (fields = {}) => post('/events', { event: 'go', key: 'k', ...fields }),
    signal: (id, fields = {}) => post(`/runs/${id}/signal`, { event: 'go', ...fields }),
  }
}

/** A `resultOf` for `serve` that fails the named steps and echoes the rest. */
export const failing =
  (...stepKeys) =>
  ({ step_key, input }) =>
    stepKeys.includes(step_key) ? { error: { class: 'fatal', message: 'boom' } } : { output: input }

export const idempotencyKeys = (leases) =>
  Object.fromEntries(leases.map((lease) => [lease.step_key, lease.idempotency_key]))
