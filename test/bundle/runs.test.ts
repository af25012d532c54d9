import { afterAll, afterEach, expect, test } from 'vitest'
import { WORKER_NAME } from '../../src/local/engine.ts'
import {
  child,
  foreach,
  keysOf,
  loop,
  MIB,
  parallel,
  range,
  sleep,
  sleepUntil,
  task,
  textOfBytes,
  tries,
  wait,
  when,
} from '../engine/nodes.ts'
import { driverOver, refusal } from '../runs/driver.ts'
import { startTestEngine } from '../support/engine.ts'

const PATIENT = { wait_ms: 20_000 }
const ECHO = { steps: [task('a')], output: '${steps.a.output}' }

const engine = await startTestEngine()
const driver = driverOver(engine.api.request)
afterEach(() => expect(engine.logs).toEqual([]))
afterAll(() => engine.stop())

const ended = (id) => driver.get(`/runs/${id}/result?wait_ms=30000`)

test('one run goes through all nine kinds', async () => {
  await driver.define('echo', ECHO)
  const id = await driver.launch(
    {
      input_schema: { type: 'object', required: ['items'] },
      steps: [
        task('first', { input: '${input.name}', ...tries(2, { initial_ms: 10 }) }),
        task('think', {
          kind: 'agent',
          input: 'hello ${steps.first.output}',
          when: when('input.name', 'matches', '^A'),
        }),
        sleep('nap', 20),
        sleepUntil('dawn', '2020-06-01T06:00:00', { time_zone: 'Europe/Paris' }),
        wait('approval', { key: '${run.run_id}' }),
        parallel('both', [task('left', { input: 1 }), child('right', 'echo', { input: 2 })]),
        foreach('each', task('item'), { over: 'input.items', concurrency: 2 }),
        loop('rounds', task('round', { input: '${iter.index}' }), { until: when('steps.round.output', 'eq', 1) }),
        child('last', 'echo', { input: '${steps.approval.output}' }),
      ],
      output: ['think', 'both', 'each', 'rounds', 'last'].map((step) => `\${steps.${step}.output}`),
      limits: { max_steps: 11, max_cost_usd: 1 },
    },
    { name: 'Ada', items: ['x', 'y', 'z'] },
  )
  await driver.publish({ key: id, payload: 'approved' })
  await driver.fail(await driver.lease(PATIENT), 'retryable')
  for (const _ of range(10)) {
    const lease = await driver.lease(PATIENT)
    const usage = { model: 'claude-sonnet-4', provider: 'anthropic', input_tokens: 812, output_tokens: 37 }
    await driver.complete(lease, lease.input, lease.kind === 'agent' ? { usage } : {})
  }
  expect(await ended(id)).toMatchObject({
    status: 'succeeded',
    output: ['hello Ada', { left: 1, right: 2 }, ['x', 'y', 'z'], 1, 'approved'],
    steps_used: 11,
    cost_usd: 0.002991,
  })
})

test('4 MiB of multi-byte text goes through inputs, outputs, events and children, and a byte more does not', async () => {
  const largest = textOfBytes(4 * MIB)
  await driver.define('echo', ECHO)
  const steps = [child('c', 'echo'), wait('w', { key: 'large' }), task('b', { input: '${steps.w.output}' })]
  const id = await driver.launch({ steps, output: '${steps.c.output}' }, largest)
  const over = textOfBytes(4 * MIB + 1)
  expect((await refusal(driver.publish({ key: 'large', payload: over }))).http).toBe(413)
  await driver.publish({ key: 'large', payload: largest })
  for (const _ of range(2)) {
    const lease = await driver.lease(PATIENT)
    expect(lease.input === largest).toBe(true)
    await driver.complete(lease, largest)
  }
  expect((await ended(id)).output === largest).toBe(true)
  const attempts = await driver.allPages(`/runs/${id}`, 'attempts')
  expect(attempts.map(({ output }) => output === largest)).toEqual([true, true, true])
})

test('a claim, a wait for a result and a stream stay open while their objects hibernate', async () => {
  const project = 'idle'
  const id = await driver.launch([wait('w'), task('a')], null, { project })
  const headers = { authorization: `Bearer ${engine.key}`, accept: 'text/event-stream' }
  const response = await fetch(`${engine.url}/v1/api/runs/${id}/events`, { headers })
  const calls = [
    driver.claim({ project, wait_ms: 60_000 }),
    driver.get(`/runs/${id}/result?wait_ms=60000`),
    response.text(),
  ]
  const answered = []
  for (const [index, call] of calls.entries()) call.then(() => answered.push(index))
  expect((await driver.get(`/runs/${id}/result?wait_ms=1500`)).status).toBe('running')

  // An eviction waits for an object's open requests, so it ends only once the router has taken the waiting over.
  const hibernate = (kind, name) =>
    engine.miniflare.unsafeEvictDurableObject(WORKER_NAME, kind, { name, webSockets: 'hibernate' })
  for (const [kind, name] of [
    ['Run', id],
    ['Queue', `${project}/0`],
  ]) {
    await expect.poll(() => hibernate(kind, name).then(() => 'asleep'), { timeout: 20_000 }).toBe('asleep')
  }
  expect(answered).toEqual([])

  await driver.publish({ project })
  const leases = await calls[0]
  expect(keysOf(leases)).toEqual(['a'])
  await driver.complete(leases[0])
  expect((await calls[1]).status).toBe('succeeded')
  expect(await calls[2]).toContain('event: run_ended')
})
