import { expect } from 'vitest'

/** Each function stores a definition under the id it is given, and takes a run of it to one state over plain HTTP. */
export function runStates(api) {
  const task = (id, more = {}) => ({ id, kind: 'task', ...more })

  async function start(id, body) {
    await api.post('/definitions', { id, body })
    return (await api.post('/runs', { definition_id: id })).run_id
  }

  async function report(run_id, verb, body) {
    const { leases } = await api.post('/steps/claim', { worker_id: 'w', run_id, max: 1, wait_ms: 20_000 })
    await api.post(`/steps/${leases[0].lease_id}/${verb}`, body)
  }

  async function ended(runId) {
    expect((await api.get(`/runs/${runId}/result?wait_ms=30000`)).status).not.toBe('running')
    return runId
  }

  async function oneStep(id, body, verb, result) {
    const runId = await start(id, body)
    await report(runId, verb, result)
    return ended(runId)
  }

  const error = { class: 'fatal', message: 'out of stock' }

  return {
    /** It took a payment's event, failed, and was undone. */
    async refunded(id) {
      const paid = { id: 'paid', kind: 'wait_event', event: 'paid', key: 'order', timeout_ms: 600_000 }
      const runId = await start(id, { steps: [task('reserve', { compensate: { id: 'refund' } }), paid, task('ship')] })
      await report(runId, 'complete', { output: 1 })
      await api.post(`/runs/${runId}/signal`, { event: 'paid' })
      await report(runId, 'fail', { error })
      await report(runId, 'complete', { output: 1 })
      return ended(runId)
    },

    /** It failed with $0.25 of $1 spent. */
    spent: (id) =>
      oneStep(id, { steps: [task('ask')], limits: { max_cost_usd: 1 } }, 'fail', { error, usage: { cost_usd: 0.25 } }),

    unpriced: (id) =>
      oneStep(id, { steps: [task('ask')] }, 'complete', {
        output: 1,
        usage: [{ cost_usd: 0.25 }, { model: 'home-made', input_tokens: 900, output_tokens: 100 }],
      }),

    thrown(id) {
      const stack = 'TypeError: fetch failed\n    at call (flow.ts:3:9)'
      const details = { stack, cause: { message: 'refused <b>\u001b[2J', code: 'ECONNREFUSED' } }
      return oneStep(id, { steps: [task('call')] }, 'fail', { error: { ...error, message: 'fetch failed', details } })
    },

    exhausted(id) {
      const until = { path: 'steps.page.output', op: 'eq', value: true }
      const loop = { id: 'poll', kind: 'loop', max_iterations: 1, until, on_max: 'succeed', body: task('page') }
      return oneStep(id, { steps: [loop] }, 'complete', { output: 1 })
    },

    /** A child's charge began and timed out. */
    async inDoubt(id) {
      const charge = task('charge', { step_timeout_ms: 1_000, compensate: { id: 'refund' } })
      await api.post('/definitions', { id: `${id}_child`, body: { steps: [charge] } })
      const root = await start(id, { steps: [{ id: 'pay', kind: 'subworkflow', definition: `${id}_child` }] })
      const claim = { worker_id: 'w', definitions: [`${id}_child`], wait_ms: 20_000 }
      const [{ lease_id, run_id: child }] = (await api.post('/steps/claim', claim)).leases
      await api.request('POST', `/steps/${lease_id}/started`, {})
      return { root: await ended(root), child }
    },

    async scheduled(id) {
      await api.post('/definitions', { id, body: { steps: [{ id: 'nap', kind: 'sleep', ms: 0 }] } })
      await api.put(`/schedules/${id}`, { definition_id: id, cron: '* * * * * *' })
      const runs = async () => (await api.get(`/runs?definition_id=${id}`)).runs
      await expect.poll(runs, { timeout: 20_000 }).not.toEqual([])
      await api.delete(`/schedules/${id}`)
      return (await runs())[0].run_id
    },
  }
}
