// Writes fixtures/<package version>.tar.br: the data of a real engine, with runs stopped in every kind of state.
import { equal } from 'node:assert/strict'
import { mkdirSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout } from 'node:timers/promises'
import product from '../../package.json' with { type: 'json' }
import { startTestEngine } from '../support/engine.ts'
import { makeTempDir, removeDir } from '../support/files.ts'
import { FIXTURES, type Manifest, pack, type StoppedRun } from './archive.ts'

/** Long enough to stop the engine first. Any later reader finds these timers due. */
const SOON_MS = 20_000
const TEN_YEARS_MS = 315_360_000_000

const dataDir = makeTempDir()
const { api, stop } = await startTestEngine({ dataDir })
const runs: Manifest['runs'] = {}

const task = (id: string, fields = {}) => ({ id, kind: 'task', ...fields })
const wait = (event: string, fields = {}) => ({
  id: 'wait',
  kind: 'wait_event',
  event,
  key: 'k',
  timeout_ms: TEN_YEARS_MS,
  ...fields,
})
const succeeds = (output: unknown) => ({ status: 'succeeded', output })

/** A run of a definition of its own, whose output is that of its last step. The reader's worker answers with the step key. */
async function start(name: string, steps: { id: string; [field: string]: unknown }[], ends: object, fields = {}) {
  await api.post('/definitions', {
    id: name,
    body: { steps, output: `\${steps.${steps.at(-1)?.id}.output}`, ...fields },
  })
  const { run_id } = await api.post('/runs', {
    definition_id: name,
    input: { items: [1, 2, 3] },
    correlation: { user_id: name },
  })
  const run: StoppedRun = { runId: run_id, nudges: [], ends }
  runs[name] = run
  return run
}

/** Leases the next step of a definition, and posts each action in turn. */
async function work(definition: string, ...actions: [string, object?][]): Promise<string> {
  const claim = { worker_id: 'writer', definitions: [definition], max: 1, wait_ms: 5_000, lease_ms: SOON_MS / 2 }
  const [{ lease_id }] = (await api.post('/steps/claim', claim)).leases
  for (const [action, body = {}] of actions) await api.post(`/steps/${lease_id}/${action}`, body)
  return lease_id
}

const done = (output: unknown = 'early'): [string, object] => ['complete', { output }]
const failed = (errorClass: string): [string, object] => ['fail', { error: { class: errorClass, message: 'no' } }]

await start('succeeded', [task('a')], { ...succeeds('early'), state: { seen: true }, cost_usd: 0.25 })
await work('succeeded', ['complete', { output: 'early', state: { seen: true }, usage: { cost_usd: 0.25 } }])

const retried = await start('failed', [task('a'), task('b')], succeeds(['early', 'b']), {
  output: ['${steps.a.output}', '${steps.b.output}'],
})
await work('failed', done())
await work('failed', failed('fatal'))
retried.nudges.push([`/runs/${retried.runId}/retry`, {}])

await start('offered', [task('a', { pool: 'heavy' })], succeeds('a'))

const large = { when: { path: 'steps.a.output', op: 'matches', value: '^é+end$' } }
await start('large', [task('a'), task('b', large)], succeeds('b'))
await work('large', done(`${'é'.repeat(1_200_000)}end`))

const rounds = Array.from({ length: 303 }, (_, round) => (round < 300 ? round : `rounds[${round}]/a`))
const long = { id: 'rounds', kind: 'loop', max_iterations: rounds.length, body: task('a') }
await start('long', [long], succeeds(rounds), { output: '${steps.rounds.outputs}' })
for (let round = 0; round < 300; round++) await work('long', done(round))

const waiting = await start('waiting', [wait('paid')], succeeds('by card'))
waiting.nudges.push(['/events', { event: 'paid', key: 'k', payload: 'by card' }])
waiting.perishesAt = new Date(Date.now() + TEN_YEARS_MS - SOON_MS).toISOString()

await start('parked_event', [task('a'), wait('shipped', { timeout_ms: 1_000 })], succeeds('by sea'))
await api.post('/events', { event: 'shipped', key: 'k', payload: 'by sea' })

const signalled = await start('parked_signal', [task('a'), wait('approved')], succeeds('yes'))
await api.post(`/runs/${signalled.runId}/signal`, { event: 'approved', payload: 'yes' })

const listening = await start(
  'cancel_on',
  [{ id: 'rest', kind: 'sleep_until', at: '9999-12-31' }],
  { status: 'cancelled' },
  { output: null, cancel_on: [{ event: 'left', key: 'k' }] },
)
listening.nudges.push(['/events', { event: 'left', key: 'k' }])

const both = { id: 'both', kind: 'parallel', branches: [task('a'), task('b')] }
await start('parallel', [both], succeeds({ a: 'early', b: 'both/b' }))
await work('parallel', done())

const each = { id: 'each', kind: 'foreach', over: 'input.items', concurrency: 1, body: task('a') }
await start('foreach', [each], succeeds(['early', 'each[1]', 'each[2]']))
await work('foreach', done())

await api.post('/definitions', {
  id: 'child',
  body: { steps: [task('a'), task('b')], output: ['${steps.a.output}', '${steps.b.output}'] },
})
await start('parent', [{ id: 'sub', kind: 'subworkflow', definition: 'child' }], succeeds(['early', 'b']), {
  limits: { max_steps: 2 },
})
await work('child', done())

const paused = await start('paused', [task('a')], succeeds('a'))
await api.post(`/runs/${paused.runId}/pause`, {})
paused.nudges.push([`/runs/${paused.runId}/resume`, {}])

const undone = { status: 'failed', compensations: [{ step_key: 'a', status: 'succeeded' }] }
await start('compensating', [task('a', { compensate: { id: 'undo' } }), task('b')], undone)
await work('compensating', done())
await work('compensating', failed('fatal'))

await start('holding_slot', [task('a')], succeeds('a'), { limits: { concurrency: { max: 1 } } })
runs.queued = {
  runId: (await api.post('/runs', { definition_id: 'holding_slot' })).run_id,
  nudges: [],
  ends: succeeds('a'),
}

await api.put('/schedules/paused', { definition_id: 'offered', cron: '0 3 * * *' })
await api.post('/schedules/paused/pause', {})
await api.put('/hooks/shop', {
  verify: { scheme: 'token', secret: 'a-secret-for-this-fixture-only' },
  event: 'paid',
  key: '${body.id}',
})
const { key: scopedKey } = await api.post('/keys', { scopes: ['read', 'write'] })

// From here on the timers run.
await start('leased', [task('a')], succeeds('a'))
await work('leased', ['heartbeat', { checkpoint: { page: 3 } }])
await start('started_once', [task('a', { effect: 'at_most_once' })], { status: 'failed', error_code: 'step_failed' })
await work('started_once', ['started'])
await start('backing_off', [task('a', { retry: { max_attempts: 2, initial_ms: SOON_MS } })], succeeds('a'))
await work('backing_off', failed('retryable'))
await start('sleeping', [{ id: 'rest', kind: 'sleep', ms: SOON_MS }, task('a')], succeeds('a'))
await start('expiring', [wait('never', { timeout_ms: SOON_MS })], { error_code: 'wait_timed_out' })
await start('ageing', [wait('never')], { status: 'timed_out' }, { limits: { run_timeout_ms: SOON_MS } })
await start('interval', [{ ...long, max_iterations: 2, interval_ms: SOON_MS }], succeeds('rounds[1]/a'))
await work('interval', done())
const rate = { key: 'api', max: 1, per_ms: SOON_MS }
await start('rated', [task('a', { rate }), task('b', { rate })], succeeds('b'))
await work('rated', done())

await setTimeout(2_000)
for (const [name, { runId }] of Object.entries(runs)) {
  equal(
    (await api.get(`/runs/${runId}/result`)).status,
    name === 'succeeded' || name === 'failed' ? name : 'running',
    name,
  )
}
await stop()

const reads = {
  '/schedules/paused': { cron: '0 3 * * *', paused: true },
  '/hooks': { hooks: [{ name: 'shop', event: 'paid' }] },
  '/definitions/child': { version: 1 },
  '/runs?user_id=succeeded': { runs: [{ run_id: runs.succeeded?.runId, status: 'succeeded' }] },
}
const file = join(FIXTURES, `${product.version}.tar.br`)
mkdirSync(FIXTURES, { recursive: true })
pack(dataDir, { runs, reads, scopedKey }, file)
removeDir(dataDir)
console.log(`${Object.keys(runs).length} runs in ${statSync(file).size} bytes: ${file}`)
