// Each of these would take several times 128 MB if its values were all in memory at once, or all parsed.
import { afterAll, afterEach, expect, test } from 'vitest'
import { child, foreach, MIB, range, task, wait } from '../engine/nodes.ts'
import { driverOver, refusal } from '../runs/driver.ts'
import { startTestEngine } from '../support/engine.ts'
import { bundleWorker } from '../support/workerd.ts'

/** A step may wait behind others for a while. */
const PATIENT = { wait_ms: 60_000, prior: false }
const SLOW = { timeout: 240_000 }

const PAIRS = `[${range(400_000).map((n) => `[${n % 1000},${n % 97}]`)}]`
/** The shape that grows most when it is parsed. */
const empties = (bytes) => `[${'{},'.repeat(Math.floor(bytes / 3) - 2)}{}]`
/** One wide character makes the runtime keep all of a string at two bytes each. */
const WIDE = JSON.stringify(`漢${'x'.repeat(4_000_000)}`)

// One engine serves them all, so each also meets whatever those before it left in memory.
const engine = await startTestEngine({ bundle: await bundleWorker('test/bundle/large-values-app.ts') })
const driver = driverOver(engine.api.request, PATIENT)
afterEach(async () => {
  expect(engine.logs).toEqual([])
  await driver.post('/runs/cancel', { status: 'running', compensate: false })
}, SLOW.timeout)
afterAll(() => engine.stop())

/** The answer as text, since parsing it would cost the test more than it costs the engine. */
async function send(path, body = undefined) {
  const headers = { authorization: `Bearer ${engine.key}` }
  const response = await fetch(`${engine.url}/v1/api${path}`, { method: body ? 'POST' : 'GET', headers, body })
  const text = await response.text()
  expect([response.status, response.ok || text]).toEqual([200, true])
  return text
}
const runIdIn = (text) => /run_[0-9a-f]{32}/.exec(text)[0]
const start = (id, input, query = '', more = '') =>
  send(`/runs${query}`, `{"definition_id":"${id}","input":${input}${more}}`)
const result = (id) => send(`/runs/${id}/result?wait_ms=120000`)
const leasesIn = (text) => [...text.matchAll(/"lease_id":"([^"]+)"/g)].map(([, id]) => id)
const claim = (max) => send('/steps/claim', JSON.stringify({ worker_id: 'w', max, ...PATIENT }))
const complete = (leaseId, output) => send(`/steps/${leaseId}/complete`, `{"output":${output}}`)
const has = (text, field, value) => text.includes(`"${field}":${value}`)

test('a batch of fifteen 1 MB starts, and one claim for all of them', SLOW, async () => {
  await driver.define('one', [task('a')])
  const input = empties(1_000_000)
  const starts = range(15).map(() => `{"definition_id":"one","input":${input}}`)
  const { runs } = await driver.post('/runs/batch', `{"runs":[${starts}]}`)
  expect(runs.map(({ status }) => status)).toEqual(range(15).map(() => 'running'))
  let inputs = 0
  while (inputs < 15) inputs += (await claim(15)).split(`"input":${input}`).length - 1
  expect(inputs).toBe(15)
})

test.each([
  ['3.5 MB of number pairs', PAIRS, '[999,68]'],
  ['4 MB of empty objects', empties(4_000_000), '{}'],
])('%s pass through steps, a checkpoint, an event, a retry and the journal', SLOW, async (_, value, last) => {
  await driver.define('chain', {
    steps: [
      task('a', { input: '${input.all}' }),
      task('b', { input: '${steps.a.output}' }),
      wait('w'),
      task('c', { input: ['${steps.b.output[399999]}', '${steps.w.output[399999]}'] }),
    ],
    output: '${steps.w.output}',
  })
  const id = runIdIn(await start('chain', `{"all":${value}}`))
  for (const _ of range(2)) {
    const claimed = await claim(1)
    expect(has(claimed, 'input', value)).toBe(true)
    await send(`/steps/${leasesIn(claimed)[0]}/heartbeat`, `{"checkpoint":${value}}`)
    await complete(leasesIn(claimed)[0], value)
  }
  await send('/events', `{"event":"go","key":"k","payload":${value}}`)
  await driver.fail(await driver.lease())
  const page = await send(`/runs/${id}/events`)
  expect([page.split(value).length - 1, has(page, 'has_more', true)]).toEqual([2, true])

  const retry = runIdIn(await send(`/runs/${id}/retry`, '{}'))
  const lease = await driver.lease()
  expect(JSON.stringify(lease.input)).toBe(`[${last},${last}]`)
  await driver.complete(lease)
  expect(has(await result(retry), 'output', value)).toBe(true)
})

test('24 children each take 4 MB and give back 4 MB, all at once', SLOW, async () => {
  const text = JSON.stringify('x'.repeat(4_000_000))
  await driver.define('echo', { steps: [task('a', { input: null })], output: '${input}' })
  await driver.define('parent', {
    steps: [foreach('f', child('c', 'echo', { input: '${input.text}' }), { over: 'input.items' })],
    output: '${steps.f.outputs[23].length}',
  })
  const id = runIdIn(await start('parent', `{"items":[${range(24)}],"text":${text}}`))
  const leases = []
  while (leases.length < 24) leases.push(...leasesIn(await claim(24)))
  await driver.report(leases.map((lease_id) => ({ lease_id, type: 'complete' })))
  expect(JSON.parse(await result(id))).toMatchObject({ status: 'succeeded', output: 4_000_000 })
})

test(
  '16 starts of 4 MB arrive together, wait for their results, and are read and cancelled together',
  SLOW,
  async () => {
    await driver.define('waits', [task('a')])
    const waiting = Promise.all(range(16).map(() => start('waits', WIDE, '?wait_ms=200000')))
    await Promise.race([
      waiting,
      expect.poll(() => driver.list('definition_id=waits'), { timeout: 100_000, interval: 500 }).toHaveLength(16),
    ])
    const reads = (await driver.list('definition_id=waits')).map(({ run_id }) => send(`/runs/${run_id}`))
    expect((await Promise.all(reads)).filter((text) => has(text, 'input', WIDE)).length).toBe(16)
    await driver.post('/runs/cancel', { definition_id: 'waits' })
    const answers = (await waiting).map((text) => has(text, 'status', '"cancelled"') && has(text, 'input', WIDE))
    expect(answers).toEqual(range(16).map(() => true))
  },
)

test('wide text fills claims and a report, and is read back in pages', SLOW, async () => {
  await driver.define('wide', [foreach('f', task('a', { input: '${input.text}' }), { over: 'input.items' })])
  const id = runIdIn(await start('wide', `{"items":[${range(4)}],"text":${WIDE}}`))
  const leases = []
  while (leases.length < 4) leases.push(...leasesIn(await claim(4)))
  const items = leases.map((leaseId) => `{"lease_id":"${leaseId}","type":"complete","output":${WIDE}}`)
  const { answers } = await driver.post('/steps/report', `{"worker_id":"w","items":[${items}]}`)
  expect(answers.map(({ run_status }) => run_status)).toEqual(['running', 'running', 'running', 'succeeded'])
  const isLarge = ({ output }) => output?.length > 3 * MIB
  expect((await driver.journal(id)).filter(({ payload }) => isLarge(payload))).toHaveLength(4)
  expect((await driver.allPages(`/runs/${id}`, 'attempts')).filter(isLarge)).toHaveLength(4)
})

test('large spans are redacted one at a time', SLOW, async () => {
  const id = await driver.launch([task('a')])
  const input = `{"password":"hunter2","rows":${empties(3_000_000)}}`
  const span = (n) => `{"span_id":"s${n}","name":"s","kind":"tool","status":"ok","start_time":"now","input":${input}}`
  await send(`/steps/${(await driver.lease()).lease_id}/heartbeat`, `{"spans":[${range(4).map(span)}]}`)
  const trace = await send(`/runs/${id}/trace`)
  expect([has(trace, 'rows', empties(3_000_000)), trace.includes('hunter2')]).toEqual([true, false])
})

test('more members than a value can have are refused before they are parsed', SLOW, async () => {
  await driver.define('never', [task('a')])
  for (const field of ['input', 'unknown']) {
    const answer = await refusal(driver.post('/runs', `{"definition_id":"never","${field}":${empties(15 * MIB)}}`))
    expect(answer).toMatchObject({ http: 413, message: expect.stringContaining('the limit is 2097152') })
  }
  expect(await driver.list('definition_id=never')).toEqual([])
})

test("bodies in the engine's Worker take turns with large inputs", SLOW, async () => {
  const inEngine = (id, input) => start(id, input, '?wait_ms=200000', ',"project":"embedded"')
  const input = empties(1_500_000)
  const answers = await Promise.all(range(10).map(() => inEngine('count', input)))
  expect(answers.map((text) => has(text, 'output', 499_999))).toEqual(range(10).map(() => true))
  expect(has(await inEngine('echo_in_engine', PAIRS), 'output', PAIRS)).toBe(true)
})
