// Writes rows/<version>.json.br with the code of a release: states that last only moments, such as a live lease.
// Its one argument is a checkout of that release, with its dependencies installed.
import { equal, ok } from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { resolve } from 'node:path'
import { setImmediate } from 'node:timers/promises'
import { pathToFileURL } from 'node:url'
import { capture, writeScenes } from './rows.ts'

const [checkout] = process.argv.slice(2)
ok(checkout, 'name a checkout of the release')
const load = (path: string) => import(pathToFileURL(resolve(checkout, path)).href)
const { MemoryWorld } = await load('src/testing/memory/index.ts')
const { OBJECT_CLASSES } = await load('src/server/objects/index.ts')
const { handleRequest } = await load('src/server/router.ts')

const KEY = 'admin-key-for-tests'
const scenes = {}
// The reader's world has another seed, or it would draw the same ids again.
const newWorld = () => new MemoryWorld({ classes: OBJECT_CLASSES, seed: 2, variables: { STEPWARD_ADMIN_KEY: KEY } })
let world = newWorld()

async function scene(name: string, play: () => Promise<object>): Promise<void> {
  scenes[name] = capture(world, await play())
  world = newWorld()
}

async function call(path: string, body?: object) {
  const request = new Request(`http://engine.test/v1/api${path}`, {
    method: body ? 'POST' : 'GET',
    headers: { authorization: `Bearer ${KEY}`, 'content-type': 'application/json' },
    body: JSON.stringify(body),
  })
  const answer = handleRequest(request, world.platform)
  while (!(await Promise.race([answer, setImmediate()]))) await world.clock.advance(1)
  await world.clock.advance(100)
  const response = await answer
  equal(response.status, 200, path)
  return response.json()
}

const task = (id: string, fields = {}) => ({ id, kind: 'task', ...fields })
const define = (id: string, steps: object[], fields = {}) => call('/definitions', { id, body: { steps, ...fields } })
const claim = async (id: string, max = 1) =>
  (await call('/steps/claim', { worker_id: 'w', definitions: [id], max, wait_ms: 0 })).leases
const send = (lease, action: string, body = {}) => call(`/steps/${lease.lease_id}/${action}`, body)
const fail = (lease, errorClass = 'fatal') => send(lease, 'fail', { error: { class: errorClass, message: 'boom' } })

async function start(id: string, steps: object[], fields = {}, input = {}): Promise<string> {
  await define(id, steps, fields)
  return (await call('/runs', { definition_id: id, input })).run_id
}

await scene('leases', async () => {
  const names = ['done', 'failed', 'beating', 'failing', 'once']
  const branches = names.map((id) =>
    task(id, { retry: { max_attempts: 2 }, ...(id === 'once' && { effect: 'at_most_once' }) }),
  )
  const runId = await start('flow', [{ id: 'all', kind: 'parallel', branches }], { output: '${steps.all.output}' })
  const leases = Object.fromEntries((await claim('flow', 5)).map((lease) => [lease.step_id, lease]))
  await send(leases.done, 'complete', { output: 'early' })
  await fail(leases.failed, 'retryable')
  await send(leases.beating, 'heartbeat', { usage: { cost_usd: 0.25 } })
  await send(leases.failing, 'heartbeat', { checkpoint: { page: 3 } })
  await send(leases.once, 'started')
  return { runId, leases }
})

await scene('compensating', async () => {
  const body = task('book', { compensate: { id: 'unbook', input: '${steps.book.output}' } })
  const each = { id: 'each', kind: 'foreach', over: 'input.items', concurrency: 1, body }
  const runId = await start('flow', [each, task('last')], {}, { items: [...Array(260).keys()] })
  for (let index = 0; index < 260; index++) await send((await claim('flow'))[0], 'complete', { output: index })
  await fail((await claim('flow'))[0])
  return { runId, lease: (await claim('flow'))[0] }
})

await scene('paused', async () => {
  const runId = await start('flow', [task('a', { compensate: { id: 'undo' } }), task('b')])
  await send((await claim('flow'))[0], 'complete')
  await fail((await claim('flow'))[0])
  await call(`/runs/${runId}/pause`, {})
  return { runId }
})

// A failed branch has told the child to drain: a worker holds one of its steps, and the other was given up.
await scene('draining', async () => {
  const branches = [task('held', { retry: { max_attempts: 2 } }), task('given_up')]
  await define('child', [{ id: 'both', kind: 'parallel', branches }])
  const sub = { id: 'sub', kind: 'subworkflow', definition: 'child' }
  const runId = await start('flow', [{ id: 'all', kind: 'parallel', branches: [sub, task('breaks')] }])
  const [lease] = await claim('child')
  await fail((await claim('flow'))[0])
  return { runId, lease }
})

// The retry has the first page of what it keeps, with a parked signal, and has not been given the second.
await scene('copying', async () => {
  const paid = ['a', 'b', 'c', 'd'].map((id) => task(id, { effect: 'at_most_once' }))
  const waits = ['first', 'second'].map((id) => ({ id, kind: 'wait_event', event: 'go', key: 'k', timeout_ms: 60_000 }))
  const source = await start('flow', [...paid, task('breaks'), ...waits])
  await call(`/runs/${source}/signal`, { event: 'go' })
  for (const _ of paid) {
    const [lease] = await claim('flow')
    await send(lease, 'started')
    await send(lease, 'complete', { output: 'x'.repeat(2_200_000) })
  }
  await fail((await claim('flow'))[0])
  let held = false
  world.faults.carry = ({ message }, deliver) => {
    const { method, argument } = JSON.parse(message ?? '{}')
    if (method !== 'handOver' || argument.cursor === 0) return deliver()
    held = true
    return Promise.reject(new Error('the call was lost'))
  }
  const { run_id: runId } = await call(`/runs/${source}/retry`, {})
  ok(held, 'the second page was asked for')
  return { runId }
})

await scene('ended', async () => {
  await define('child', [task('a')])
  const runId = await start('flow', [{ id: 'sub', kind: 'subworkflow', definition: 'child' }])
  await fail((await claim('child'))[0], 'unservable')
  await call(`/runs/${runId}/cancel`, {})
  await call('/events', { event: 'go', key: 'k', payload: 'never taken' })
  await world.clock.advance(10_000)
  return { runId }
})

writeScenes(JSON.parse(readFileSync(resolve(checkout, 'package.json'), 'utf8')).version, scenes)
