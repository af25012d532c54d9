import { expect, test } from 'vitest'
import {
  CONTINUE,
  child,
  foreach,
  MIB,
  parallel,
  range,
  SECOND,
  task,
  textOfBytes,
  tries,
  wait,
} from '../engine/nodes.ts'
import { failing, refusal } from './driver.ts'
import { inTurn, newEngine } from './engine.ts'

const LIMIT = 4 * MIB
const LARGEST = textOfBytes(LIMIT)
const TOO_LARGE = textOfBytes(LIMIT + 1)
const NAMES_THE_LIMIT = expect.stringMatching(/4194304|4,194,304|4 MiB/)
const bytesOf = (value) => Buffer.byteLength(JSON.stringify(value))

test.each([
  { name: 'an input', send: (engine) => engine.start('flow_1', TOO_LARGE) },
  { name: 'a payload', send: (engine) => engine.publish({ payload: TOO_LARGE }) },
  { name: 'a signal', send: (engine, { run_id }) => engine.signal(run_id, { payload: TOO_LARGE }) },
  { name: 'a checkpoint', send: (engine, lease) => engine.send(lease, 'heartbeat', { checkpoint: TOO_LARGE }) },
])('$name one byte over the limit is a 413 and changes nothing', async ({ send }) => {
  const engine = newEngine()
  await engine.launch([task('a'), wait('w')])
  const lease = await engine.lease()
  const answer = await refusal(send(engine, lease))
  expect(answer).toMatchObject({ http: 413, message: NAMES_THE_LIMIT })
  expect(answer.message).toMatch(/4194305|4,194,305/)
  expect(engine.holders('€€€')).toEqual([])
  expect((await engine.complete(lease)).run_status).toBe('running')
})

test.each([
  {
    name: 'an output one byte over the limit',
    json: JSON.stringify(TOO_LARGE),
    error: 'payload_too_large',
    says: NAMES_THE_LIMIT,
  },
  {
    name: 'a number that would be rounded',
    json: '9007199254740993',
    error: 'bad_request',
    says: expect.stringContaining('output'),
  },
  { name: 'a number that overflows', json: '[1e400]', error: 'bad_request', says: expect.stringContaining('output') },
  {
    name: 'nesting past 100',
    json: '['.repeat(101) + ']'.repeat(101),
    error: 'bad_request',
    says: expect.stringContaining('100'),
  },
])('$name fails that attempt alone, for good', async ({ json, error, says }) => {
  const engine = newEngine()
  const id = await engine.launch(
    { steps: [foreach('f', task('a', tries(3)), CONTINUE)], output: '${steps.f}' },
    range(3),
  )
  const items = (await engine.claim()).map(
    ({ lease_id }, n) => `{"lease_id":"${lease_id}","type":"complete","output":${n === 1 ? json : n}}`,
  )
  const { answers } = await engine.post('/steps/report', `{"worker_id":"w","items":[${items}]}`)
  expect(answers.map((answer) => answer.error)).toEqual([undefined, error, undefined])
  expect((await engine.run(id)).output).toMatchObject({
    outputs: [0, null, 2],
    errors: [{ index: 1, class: 'invalid_input', message: says }],
  })
})

test('a result that takes the merged state past the limit fails its step and leaves the state', async () => {
  const engine = newEngine()
  const id = await engine.launch([task('a'), task('b', tries(3))])
  await engine.complete(await engine.lease(), null, { state: { a: textOfBytes(3 * MIB) } })
  expect((await refusal(engine.complete(await engine.lease(), null, { state: { b: textOfBytes(MIB) } }))).http).toBe(
    413,
  )
  const { status, error, state } = await engine.run(id)
  expect([status, error, Object.keys(state)]).toEqual(['failed', NAMES_THE_LIMIT, ['a']])
})

test('500 outputs that together pass the limit: the foreach succeeds, and only a read of them all fails', async () => {
  const engine = newEngine()
  const steps = [
    foreach('f', task('a')),
    task('one', { input: '${steps.f.outputs[499]}' }),
    task('all', { input: '${steps.f.outputs}' }),
  ]
  const id = await engine.launch(steps, range(500))
  const served = await engine.serve(({ input }) => ({ output: `${input}`.padEnd(10_000, '.') }))
  expect(served.at(-1)).toMatchObject({ step_key: 'one', input: '499'.padEnd(10_000, '.') })
  expect(served.at(-1).prior.f).toMatchObject({ status: 'succeeded' })
  expect(bytesOf(served.at(-1).prior)).toBeLessThan(MIB)
  expect(await engine.run(id)).toMatchObject({ status: 'failed', error: NAMES_THE_LIMIT })
})

test('a claim, a report, a page of attempts and a page of the journal carry fewer items to fit 16 MiB', async () => {
  const engine = newEngine()
  const large = 'x'.repeat(LIMIT - 2)
  const id = await engine.launch([foreach('f', task('a', { input: '${input.text}' }), { over: 'input.items' })], {
    items: range(9),
    text: large.slice(100),
  })
  const claimed = await engine.claim({ prior: false })
  expect([claimed.length, claimed[0].prior]).toEqual([3, {}])
  const items = claimed.map(({ lease_id }) => ({ lease_id, type: 'complete', output: large }))
  // A report and its reply share the 16 MiB.
  expect((await engine.report(items.slice(0, 2), { take: { [id]: 9 } })).leases).toHaveLength(1)
  await engine.advance(SECOND)
  const reply = await engine.report(items.slice(2), { take: { [id]: 9 } })
  expect(reply.leases).toHaveLength(2)
  await inTurn(reply.leases, (lease) => engine.complete(lease, large))
  for (const path of [`/runs/${id}`, `/runs/${id}/events`]) {
    const page = await engine.get(path)
    expect(bytesOf(page)).toBeLessThanOrEqual(16 * MIB)
    expect((page.page ?? page).has_more).toBe(true)
  }
})

test('the largest value passes through an input, a child, an output, an event and a restart', async () => {
  const engine = newEngine()
  await engine.define('inner', { steps: [task('a')], output: '${steps.a.output}' })
  const id = await engine.launch({ steps: [child('c', 'inner'), wait('w')], output: '${steps.w.output}' }, LARGEST)
  await engine.publish({ payload: LARGEST })
  engine.restart()
  await engine.serve()
  await engine.advance(SECOND)
  engine.restart()
  const attempts = await engine.allPages(`/runs/${id}`, 'attempts')
  expect([...attempts, await engine.run(id)].map(({ output }) => output === LARGEST)).toEqual([true, true, true])
})

test.each([
  { name: 'an emoji at every cut', message: '😀'.repeat(50_000) },
  { name: 'an emoji at every other cut', message: `x${'😀'.repeat(50_000)}` },
  { name: 'a NUL', message: 'before\0after' },
  { name: 'a lone surrogate', message: 'before\ud83dafter' },
])('an error message with $name reaches the root, its journal and lists', async ({ message }) => {
  const engine = newEngine()
  await engine.define('inner', [task('a')])
  const id = await engine.launch([child('c', 'inner')])
  await engine.serve(() => ({ error: { class: 'fatal', message } }))
  engine.restart()
  const tree = await engine.tree(id)
  const { payload } = (await engine.journal(id)).find(({ kind }) => kind === 'step_failed')
  for (const error of [...tree.map((run) => run.error), (await engine.run(id)).error, payload.error.message]) {
    expect(error.isWellFormed()).toBe(true)
    expect(error).toContain(
      message
        .slice(0, 40)
        .toWellFormed()
        .replace(/\uFFFD$/, ''),
    )
    expect(error.length).toBeLessThan(20_000)
  }
})

test('values keep a NUL, a lone surrogate and awkward keys exactly', async () => {
  const engine = newEngine()
  const json = `{"__proto__":{"a":"\\u0000\\ud83d"},"":["${'\\udc00\\n'.repeat(400_000)}"],"v":1,"row":2}`
  const id = await engine.launch({ steps: [task('a')], output: '${steps.a.output}' }, JSON.parse(json))
  await engine.serve()
  engine.restart()
  expect(JSON.stringify((await engine.run(id)).output) === json).toBe(true)
})

test('past 1 MiB of outputs, prior keeps the status of every step and branch', async () => {
  const engine = newEngine()
  await engine.launch([parallel('p', [task('x'), task('y', CONTINUE)]), task('b')])
  const served = await engine.serve((lease) =>
    lease.step_id === 'x' ? { output: 'x'.repeat(MIB) } : failing('p/y')(lease),
  )
  expect(served.at(-1).prior.p).toMatchObject({ status: 'failed', x: { status: 'succeeded' }, y: { status: 'failed' } })
  expect(served.at(-1).prior.p.x).not.toHaveProperty('output')
})
