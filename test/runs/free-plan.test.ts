/** Work that fans out, under the free plan's 1,000 calls an invocation. The engine fails a test that passes them. */
import { expect, test } from 'vitest'
import { Client } from '../../src/sdk/index.ts'
import { deploymentOf } from '../../src/server/deployment/client.ts'
import { sweepOnCron } from '../../src/server/deployment/cron.ts'
import { runtimeOf } from '../../src/server/embedded/environment.ts'
import { inProcess } from '../../src/server/embedded/in-process.ts'
import { withinCallLimit } from '../../src/server/platform/call-limit.ts'
import { FREE_PLAN, SeededRandom } from '../../src/testing/memory/index.ts'
import { child, DAY, foreach, HOUR, MINUTE, range, sleep, task, wait } from '../engine/nodes.ts'
import { newEngine } from './engine.ts'

const freeEngine = (variables = {}) => newEngine(variables, {}, { limits: FREE_PLAN })

async function startMany(engine, count, fields = {}) {
  for (let left = count; left > 0; left -= 500) {
    const runs = range(Math.min(left, 500)).map(() => ({ definition_id: 'flow', ...fields }))
    await engine.post('/runs/batch', { runs })
  }
}

/** Calls take different times, so that work which began side by side falls out of step. */
function jitter({ world }) {
  const random = new SeededRandom(1)
  world.faults.carry = ({ from }, deliver) =>
    from ? deliver() : world.clock.sleep(Math.ceil(random.fraction() * 50)).then(deliver)
}

function clientOf(engine) {
  const requests = []
  const fetch = (url, { method, body }) => {
    const path = url.slice(url.indexOf('/v1/api') + '/v1/api'.length)
    requests.push(path)
    return engine.fetch(method, path, body)
  }
  const runtime = runtimeOf(engine.world.platform)
  return { requests, client: new Client({ url: 'http://engine.test', key: 'any', runtime, fetch }) }
}

test('1,000 runs are listed, cancelled, retried and erased, each in one request', async () => {
  const engine = freeEngine({ STEPWARD_SHARDS: '4' })
  await engine.define('flow', [sleep('s', DAY)])
  await startMany(engine, 1_000, { correlation: { user_id: 'ann' } })
  jitter(engine)
  const all = { user_id: 'ann', limit: 1_000 }
  const countOf = ({ runs, refused = [], page }) => [runs.length, refused.length, page.has_more]
  expect(countOf(await engine.get('/runs?limit=1000'))).toEqual([1_000, 0, false])
  const cancelled = await engine.post('/runs/cancel', all)
  expect(countOf(cancelled)).toEqual([1_000, 0, false])
  expect(new Set(cancelled.runs.map(({ status }) => status))).toEqual(new Set(['cancelled']))
  expect(countOf(await engine.post('/runs/retry', { ...all, status: 'cancelled' }))).toEqual([1_000, 0, false])
  expect(await engine.delete('/subjects/ann')).toEqual({ erased: 1_000, runs_in_flight: 1_000 })
})

test('a tree of 1,100 children is started, searched, paused, cancelled, reviewed and erased', async () => {
  const engine = freeEngine()
  await engine.define('inner', [wait('w', { key: '${run.run_id}', timeout_ms: DAY })])
  const id = await engine.launch(
    [foreach('f', child('c', 'inner'), { max_items: 1_100, concurrency: 1_100 })],
    range(1_100),
  )
  await engine.advance(MINUTE)
  await expect(engine.signal(id)).rejects.toThrow('1100 steps of runs under this one wait for go')
  await engine.control(id, 'pause')
  await engine.control(id, 'cancel')
  await engine.advance(MINUTE)
  await expect(engine.control(id, 'retry', { outputs: { nowhere: 1 } })).rejects.toThrow('no step with the key')
  expect(await engine.delete(`/runs/${id}`)).toMatchObject({ erased: 1_101 })
  expect(await engine.list()).toEqual([])
})

test('a whole batch of events for one key gets through in one request, in order', async () => {
  const engine = freeEngine()
  const { client, requests } = clientOf(engine)
  const events = range(500).map((payload) => ({ event: 'go', key: 'k', payload, userId: 'ann' }))
  const sending = engine.watch(client.events.publishBatch(events))
  await engine.advance(MINUTE)
  expect([requests.length, new Set(sending.answer.events.map(({ outcome }) => outcome))]).toEqual([
    1,
    new Set(['parked']),
  ])
  const parked = engine.world.objects('Mailbox')[0].disk.keyed.scan({ from: 'parked/', to: 'parked0', limit: 600 })
  expect(parked.map(([, row]) => JSON.parse(row).value.payload.value)).toEqual(range(500))
})

test('the SDK follows an erasure that takes several requests, and adds them up', async () => {
  const engine = freeEngine()
  await engine.define('flow', [])
  await startMany(engine, 450, { correlation: { user_id: 'ann' } })
  engine.intercept('Run.erase', (deliver) => engine.world.clock.sleep(2_500).then(deliver))
  const { client, requests } = clientOf(engine)
  const erasing = engine.watch(client.runs.eraseSubject('ann'))
  await engine.advance(2 * MINUTE)
  expect([requests.length, erasing.answer]).toEqual([3, { erased: 450, runs_in_flight: 0 }])
})

test('a bulk retry that runs out of calls gives a cursor for the rest', async () => {
  const engine = freeEngine()
  await engine.define('flow', [task('a')])
  await startMany(engine, 100)
  await engine.post('/runs/cancel', { definition_id: 'flow', limit: 100 })
  // As when each retry has a deep tree to review.
  const platform = withinCallLimit(engine.world.request())
  const spending = async () => {
    for (const _ of range(895)) await deploymentOf(platform).read()
  }
  engine.watch(spending())
  await engine.advance(MINUTE)
  const body = { status: 'cancelled', limit: 100 }
  const retrying = engine.watch(new Client(inProcess(platform)).runs.retryMany(body))
  await engine.advance(MINUTE)
  const { runs, page } = retrying.answer
  const rest = await engine.post('/runs/retry', { ...body, cursor: page.next_cursor })
  expect([runs.length < 100, runs.length + rest.runs.length]).toEqual([true, 100])
  expect(await engine.list('status=running')).toHaveLength(100)
})

test('one cron erases all that is past retention', async () => {
  const engine = freeEngine({ STEPWARD_RETENTION_DAYS: '1' })
  await engine.define('flow', [])
  await startMany(engine, 1_500)
  await engine.advance(DAY + HOUR)
  engine.watch(sweepOnCron(engine.world.request()))
  await engine.advance(MINUTE)
  expect(await engine.list()).toEqual([])
})

test.each([
  { by: 'a request', use: (engine) => engine.get('/keys') },
  { by: 'a run', use: (engine) => engine.advance(2 * HOUR) },
])('the cron makes no object: it does nothing until $by has made those that it calls', async ({ by, use }) => {
  const engine = freeEngine({ STEPWARD_SHARDS: '3' })
  const { world } = engine
  if (by === 'a run') {
    // As after an upgrade, with no request since.
    await engine.launch([sleep('s', HOUR), task('a')])
    world.documents.clear()
    world.deploy()
  }
  const called = []
  const cron = async () => {
    const existing = new Set(world.objects())
    const send = (kind, name, message) => {
      called.push(existing.has(world.object(kind, name)) ? kind : `a new ${kind}`)
      return world.platform.send(kind, name, message)
    }
    await sweepOnCron({ ...world.platform, isolate: new Map(), send })
  }
  await engine.fetch('GET', '/keys', undefined, { authorization: 'Bearer wrong' })
  await cron()
  expect(called).toEqual([])
  await use(engine)
  await cron()
  expect(called).toEqual(['Sweeper', 'Deployment'])
})
