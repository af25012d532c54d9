/** Nested definitions, for the dashboard's and the command line's tests, and a worker for any of them. */
const task = (id: string, more = {}) => ({ id, kind: 'task', ...more })
const sequence = (id: string, ...steps) => ({ id, kind: 'sequence', steps })
const wait = (id: string, event: string, key: string) => ({ id, kind: 'wait_event', event, key, timeout_ms: 600_000 })
const is = (path: string, op: string, value) => ({ path, op, value })

/** An order over $500 waits for an approval, and one below $0 fails. */
export const orders = {
  id: 'orders',
  description: 'Charges and ships a batch of orders',
  body: {
    steps: [
      {
        id: 'orders',
        kind: 'foreach',
        over: 'input.orders',
        tolerate: { count: 1 },
        body: sequence(
          'order',
          task('charge', { description: 'Takes the payment', compensate: { id: 'refund' } }),
          {
            id: 'review',
            kind: 'switch',
            branches: [
              { id: 'refuse', kind: 'fail', message: '${item.id} is negative', when: is('item.amount', 'lt', 0) },
              { ...wait('approval', 'approved', '${item.id}'), when: is('item.amount', 'gt', 500) },
              task('accept'),
            ],
          },
          task('ship'),
        ),
      },
      task('report'),
    ],
    on_failure: sequence('alert', wait('seen', 'seen', 'alert'), task('page')),
  },
}

export const batch = (...amounts: number[]) => ({
  orders: amounts.map((amount, index) => ({ id: `A-${index}`, amount })),
})

/** `courier` books and then waits, until the event `collected` lets `pickup` win. */
export const race = {
  id: 'race',
  body: {
    steps: [
      {
        id: 'delivery',
        kind: 'parallel',
        ends_with: ['pickup', 'courier'],
        branches: [
          wait('pickup', 'collected', 'parcel'),
          sequence('courier', task('book', { compensate: { id: 'unbook' } }), wait('arrival', 'arrived', 'parcel')),
          task('notify', { pool: 'held' }),
        ],
      },
      {
        id: 'thanks',
        kind: 'switch',
        branches: [
          task('gift', { when: is('input.vip', 'eq', true) }),
          { id: 'rest', kind: 'sleep', ms: '${input.ms}' },
        ],
      },
    ],
  },
}

const WRAPPERS = [
  (id, inner) => sequence(id, inner),
  (id, inner) => ({ id, kind: 'foreach', over: 'input', body: inner }),
  (id, inner) => ({ id, kind: 'switch', branches: [inner] }),
  (id, inner) => ({ id, kind: 'loop', max_iterations: 1, body: inner }),
  (id, inner) => ({ id, kind: 'parallel', branches: [inner, { id: `${id}_nap`, kind: 'sleep', ms: 0 }] }),
]

const level = (depth: number) =>
  depth === 16
    ? { id: 'bottom', kind: 'fail', message: 'the bottom gave way' }
    : WRAPPERS[(depth - 1) % WRAPPERS.length](`level_${depth}`, level(depth + 1))

/** Every kind of container, three times over, around one step that fails. Its input is a list. */
export const deep = { id: 'deep', body: { steps: [level(1)] } }

const nap = (id: string) => ({ id, kind: 'sleep', ms: 0 })

/** Three steps for each item, of which the second is skipped in all but item 7,777, where it fails. */
export const wide = {
  id: 'wide',
  body: {
    steps: [
      {
        id: 'rows',
        kind: 'foreach',
        over: 'input',
        max_items: 10_000,
        tolerate: { percent: 1 },
        body: sequence(
          'row',
          nap('read'),
          { id: 'check', kind: 'fail', message: 'row ${item} has no date', when: is('item', 'eq', 7_777) },
          nap('store'),
        ),
      },
    ],
    limits: { max_steps: 100_000 },
  },
}

/** `work` completes the steps of the default pool until the run has ended, or until `isThere` holds of it. */
export function nestedRuns(api) {
  async function work(run_id: string, isThere = ({ run }) => run.status !== 'running') {
    while (!isThere(await api.get(`/runs/${run_id}`))) {
      const { leases } = await api.post('/steps/claim', { worker_id: 'w', run_id, max: 20, wait_ms: 200 })
      for (const { lease_id } of leases) await api.post(`/steps/${lease_id}/complete`, { output: 'done' })
    }
    return run_id
  }

  async function start(document, input, isThere?) {
    await api.post('/definitions', document)
    return work((await api.post('/runs', { definition_id: document.id, input })).run_id, isThere)
  }

  /** The run has that many open waits, and no other work. */
  const waitsFor = (count: number) => (detail) =>
    detail.waits.length === count && detail.attempts.every(({ kind, ended_at }) => ended_at || kind === 'wait')

  return {
    work,
    start,
    waitsFor,
    /** `pickup` has won, while `courier` waited and a worker held `notify`. */
    async wonRace() {
      const run_id = await start(race, { ms: 0 }, ({ waits }) => waits.length === 2)
      await api.post('/steps/claim', { worker_id: 'w', run_id, pools: ['held'], wait_ms: 20_000 })
      await api.post(`/runs/${run_id}/signal`, { event: 'collected' })
      return work(run_id)
    },
  }
}
