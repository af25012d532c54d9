import { describe, expect, test } from 'vitest'
import { workflow } from '../../src/sdk/index.ts'
import { answerSwallowed, EFFECTS, engineWithProxy, MINUTE_MS, page, payment, refused, swallowed } from './engine.ts'

const FAULTS = {
  swallowed,
  'answered into the void': answerSwallowed,
  'answered by half': ({ pass }) => pass().then(() => new Response(new ReadableStream())),
  'refused with a 403': page(403),
  'refused with a 404': page(404),
  'refused with a 413': page(413),
  'told to wait an hour': page(429, '', { 'retry-after': '3600' }),
  'answered with a login page': page(200),
  'answered with other JSON': () => Response.json({}),
  "refused in a gateway's JSON": () => Response.json({ error: 'Forbidden', message: 'no' }, { status: 403 }),
}

describe.each(Object.entries(FAULTS))('a request that is %s', (name, fault) => {
  const targets = ['"heartbeat"', '"complete"', '"started"', ...(name.includes('hour') ? [] : ['/claim', '/register'])]

  test.each(targets)('costs no step anything when it holds %s', async (target) => {
    const engine = engineWithProxy()
    const { order, begun } = payment({ effect: target === '"started"' ? 'at_most_once' : undefined }, 45_000)
    let struck = 0
    engine.proxy.spoil(target, (request) => ++struck && fault(request))
    const worker = await engine.serve(order)
    await engine.advance(target === '/register' ? MINUTE_MS + 1_000 : 0)
    const id = await engine.start()
    await engine.advance(3 * MINUTE_MS)
    expect(await engine.run(id)).toMatchObject({ status: 'succeeded', output: 'paid' })
    expect([struck, begun.length, worker.serving.done]).toEqual([1, 1, false])
  })
})

test('a worker whose url leads to something else says so, and stops', async () => {
  const engine = engineWithProxy()
  engine.proxy.rule = page(404)
  const { serving } = await engine.serve(payment().order)
  await engine.advance(15_000)
  expect(serving.answer.message).toContain('check the url')
})

test('a worker that has been served waits out a firewall, and names it', async () => {
  const engine = engineWithProxy()
  const worker = await engine.serve(payment().order)
  engine.proxy.cut(10 * MINUTE_MS, page(403, 'error code: 1020'))
  await engine.advance(10 * MINUTE_MS)
  const id = await engine.start()
  await engine.advance(10_000)
  expect((await engine.run(id)).status).toBe('succeeded')
  expect(worker.errors).toEqual([expect.stringContaining("Cloudflare's error 1020: a firewall rule")])
})

describe('a result that a proxy will not pass', () => {
  async function withNeighbours(odd, isStopped, fault) {
    const engine = engineWithProxy()
    const { order, begun } = payment({ effect: 'at_most_once' })
    await engine.serve(order)
    engine.proxy.rule = (request) => (isStopped(request.body) ? fault(request) : request.pass())
    const ids = await Promise.all([odd, 1, 2, 3, 4, 5, 6, 7, 8].map((input) => engine.start('order', input)))
    await engine.advance(20_000)
    expect(await engine.statuses(ids.slice(1))).toEqual(Array(8).fill('succeeded'))
    return { engine, id: ids[0], begun }
  }

  test('for its size fails alone, is in doubt, and says why', async () => {
    const { engine, id } = await withNeighbours('x'.repeat(20_000), (body) => body.length > 10_000, page(413))
    expect((await engine.run(id)).error).toContain('raise the limit on the size of requests')
    const { attempts } = await engine.get(`/runs/${id}`)
    expect(attempts).toMatchObject([{ error: { class: 'invalid_input', in_doubt: true } }])
  })

  test.each([
    ['a 403', page(403), 'HTTP 403'],
    ['a closed connection', refused, 'connection refused'],
  ])('with %s is held for two minutes, and then fails alone', async (_, fault, says) => {
    const { engine, id, begun } = await withNeighbours('DROP TABLE', (body) => body.includes('DROP'), fault)
    await engine.advance(90_000)
    expect((await engine.run(id)).status).toBe('running')
    await engine.advance(30_000)
    expect((await engine.run(id)).error).toContain(says)
    expect(begun).toHaveLength(9)
  })

  test('counts if the rule is lifted in time', async () => {
    const { engine, id } = await withNeighbours('DROP TABLE', (body) => body.includes('DROP'), page(403))
    await engine.advance(80_000)
    engine.proxy.cut(0)
    await engine.advance(3_000)
    expect((await engine.run(id)).output).toBe('DROP TABLE')
  })
})

test.each(EFFECTS)('an engine that takes 12 s to answer still gets the result of an %s step', async (effect) => {
  const engine = engineWithProxy()
  const { order, begun } = payment({ effect })
  const worker = await engine.serve(order)
  engine.proxy.spoil('/report', ({ pass }) => pass().then((reply) => worker.sleep(12_000).then(() => reply)), Infinity)
  const id = await engine.start()
  await engine.advance(2 * MINUTE_MS)
  const stopped = engine.watch(worker.worker.stop())
  await engine.advance(MINUTE_MS)
  expect([(await engine.run(id)).status, begun.length, stopped.done]).toEqual(['succeeded', 1, true])
})

test.each([-10 * MINUTE_MS, 10 * MINUTE_MS])('heartbeats go on when the clock is moved by %i ms', async (stepMs) => {
  const engine = engineWithProxy()
  const { order } = payment({ effect: 'at_most_once' }, 5 * MINUTE_MS)
  const worker = await engine.serve(order)
  const id = await engine.start()
  await engine.advance(1_000)
  worker.clockOffsetMs = stepMs
  await engine.advance(5 * MINUTE_MS)
  expect((await engine.run(id)).status).toBe('succeeded')
})

test.each(['watch', 'stream'])('%s opens a stream again when it goes silent', async (method) => {
  const engine = engineWithProxy()
  const { client } = await engine.serve(workflow({ id: 'order' }).sleep('nap', { ms: 2_000 }))
  const id = await engine.start()
  const headers = { 'content-type': 'text/event-stream' }
  engine.proxy.spoil(`/runs/${id}/`, () => new Response(new ReadableStream(), { headers }))
  const reading = engine.watch(Array.fromAsync(client.runs[method](id)))
  await engine.advance(80_000)
  expect(reading.answer).toBeInstanceOf(Array)
})

test.each([
  [429, 'error code: 1027', {}, "Cloudflare's error 1027: the account has used up the free plan's requests"],
  [500, '<span class="cf-error-code">1101</span>', {}, "Cloudflare's error 1101: the Worker threw"],
  [503, '<title>Cloudflare</title><span>Error</span>\n <span>1102</span>', {}, '1102: the Worker ran out of CPU time'],
  [403, '{"error_code": 1010, "cloudflare_error": true}', {}, "Cloudflare's error 1010: a firewall rule"],
  [429, '<p>a page of our own</p>', { 'cf-error-type': '1015' }, "Cloudflare's error 1015: a rate limit"],
  [530, 'error code: 1016', {}, "Cloudflare's error 1016: the name leads nowhere"],
  [500, 'error code: 1199', {}, "HTTP 500 is Cloudflare's error 1199"],
  [522, '', {}, "Cloudflare's error 522: no Worker took the request"],
  [403, '<title>Just a moment</title>', { 'cf-mitigated': 'challenge' }, "Cloudflare's challenge page"],
  [403, '<div id="cf-error-details">', {}, "Cloudflare's block page"],
  [500, 'MySQL error 1027', {}, 'something other than a Stepward engine'],
])('HTTP %i with %j is named', async (status, text, headers, says) => {
  const engine = engineWithProxy()
  engine.proxy.rule = page(status, text, headers)
  const call = engine.watch(engine.newProcess().client.runs.get('run_1'))
  await engine.advance(15_000)
  expect(call.answer).toMatchObject({ status, code: 'unavailable', message: expect.stringContaining(says) })
})
