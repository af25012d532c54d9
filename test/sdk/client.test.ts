import { ApiError, Client, ConnectionError, RunFailedError, WaitTimeoutError, when, workflow } from 'stepward'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { systemRuntime } from '../../src/sdk/runtime.ts'
import { eventually, losingFirst, serve, useEngine } from './harness.ts'

const connect = useEngine()

const waiting = workflow({ id: 'waiting' })
  .waitFor('go', { event: 'go', key: '${input.key}', timeoutMs: 600_000 })
  .output('${steps.go.output}')

test('startAndWait on a workflow object pins its version, and is one request once that is known', async () => {
  const { client, calls } = connect()
  const version = (output) => workflow({ id: 'w' }).sleep('nap', { ms: 0 }).output(output)
  const [first, second] = [version('one'), version('two')]
  await client.runs.startAndWait(first)
  await client.definitions.put(second)
  calls.length = 0
  expect(await client.runs.startAndWait(first)).toMatchObject({ output: 'one', definition_version: 1 })
  expect(calls.map(({ path }) => path)).toEqual(['/runs'])

  expect((await client.runs.startAndWait({ definitionId: 'w' })).output).toBe('two')
  await client.definitions.setCurrent('w', 1)
  expect((await client.definitions.get('w')).version).toBe(1)
  expect((await client.definitions.list({ id: 'w' })).map(({ version }) => version).sort()).toEqual([1, 2])
})

test('a start or an event whose reply is lost happens once', async () => {
  const starter = connect({ fetch: losingFirst((url) => url.endsWith('/runs')) })
  const { run_id } = await starter.client.runs.start(waiting, { key: 'k' }, { correlation: { userId: 'u' } })
  const sender = connect({ project: starter.project, fetch: losingFirst((url) => url.endsWith('/events')) })
  const receipt = await sender.client.events.publish({ event: 'go', key: 'k', payload: { keepCase: 1 } })

  expect(receipt.outcome).toBe('duplicate')
  expect((await sender.client.runs.wait(run_id)).output).toEqual({ keepCase: 1 })
  const [start, repeat] = starter.calls.filter(({ path }) => path === '/runs')
  expect(repeat).toEqual(start)
  await eventually(async () =>
    expect((await sender.client.runs.list({ userId: 'u' })).runs).toMatchObject([{ run_id }]),
  )
})

test('watch resumes after a broken stream with no gap or repeat, and ends', async () => {
  let streams = 0
  const { client } = connect({
    async fetch(url, init) {
      const response = await fetch(url, init)
      if (!url.endsWith('/events') || streams++ > 0) return response
      const cut = new TransformStream({
        transform(chunk, stream) {
          stream.enqueue(chunk.subarray(0, -9))
          stream.terminate()
        },
      })
      return new Response(response.body.pipeThrough(cut))
    },
  })
  const { run_id } = await client.runs.start(waiting, { key: 'k' })
  const seen = []
  for await (const entry of client.runs.watch(run_id)) {
    seen.push(entry)
    if (entry.kind === 'run_waiting') await client.runs.signal(run_id, { event: 'go', payload: 'é😀' })
  }
  expect(streams).toBe(2)
  expect(seen).toEqual((await client.runs.events(run_id)).events)
  expect(await Array.fromAsync(client.runs.watch(run_id, { after: seen.at(-1).seq }))).toEqual([])
})

test('a wait or a watch can be given up, and the run goes on', async () => {
  const { client } = connect()
  const timedOut = await client.runs.startAndWait(waiting, { key: 'k' }, { timeoutMs: 30 }).catch((error) => error)
  expect(timedOut).toBeInstanceOf(WaitTimeoutError)
  const { run_id } = timedOut.run
  const signal = AbortSignal.timeout(50)
  await Promise.all([
    expect(client.runs.wait(run_id, { signal })).rejects.toThrow(/timeout/),
    expect(Array.fromAsync(client.runs.watch(run_id, { signal }))).rejects.toThrow(/timeout/),
  ])
  expect((await client.runs.get(run_id)).waits).toMatchObject([{ event: 'go', key: 'k' }])
})

test('a failed run is thrown, retried and erased', async () => {
  const { client } = connect()
  const charge = vi.fn().mockRejectedValueOnce(new Error('declined')).mockResolvedValue('paid')
  const paying = workflow({ id: 'paying' }).step('charge', charge).output('${steps.charge.output}')
  await serve(client, paying)
  const failure = await client.runs
    .startAndWait(paying, null, { correlation: { userId: 'a/b' } })
    .catch((error) => error)
  expect(failure).toBeInstanceOf(RunFailedError)
  expect(failure.message).toMatch(/ended as failed.*declined/)

  const retried = await client.runs.retry(failure.run.run_id, { fromStep: 'charge' })
  expect((await client.runs.wait(retried.run_id)).output).toBe('paid')
  expect((await client.runs.retryMany({ status: 'timed_out' })).runs).toEqual([])
  expect((await client.runs.erase(retried.run_id)).erased).toBe(1)
  expect((await client.runs.eraseSubject('a/b')).erased).toBe(1)
  await expect(client.runs.get(failure.run.run_id)).rejects.toMatchObject({ status: 404, code: 'not_found' })
})

test('batches, pause and cancel', async () => {
  const { client } = connect()
  await client.definitions.put(waiting)
  const starts = ['a', 'b', 'c'].map((key) => ({ definitionId: 'waiting', input: { key } }))
  const [a, b, c, unknown] = (await client.runs.startBatch([...starts, { definitionId: 'nope' }])).runs
  expect(unknown.error).toBe('not_found')

  await client.events.publishBatch([{ event: 'go', key: 'a', payload: 1 }])
  expect((await client.runs.wait(a.run_id)).output).toBe(1)
  expect((await client.runs.pause(b.run_id)).paused).toBe(true)
  expect((await client.runs.resume(b.run_id)).paused).toBeFalsy()
  expect((await client.runs.cancel(b.run_id, { compensate: false })).status).toBe('cancelled')
  await eventually(async () =>
    expect((await client.runs.list({ status: 'running' })).runs).toMatchObject([{ run_id: c.run_id }]),
  )
  expect((await client.runs.cancelMany({ definitionId: 'waiting', status: 'running' })).runs).toMatchObject([
    { run_id: c.run_id, status: 'cancelled' },
  ])
})

test('keys, hooks, schedules and project settings', async () => {
  const { client, engine } = connect()
  await client.definitions.put(waiting)

  const { key, key_id } = await client.keys.create({ scopes: ['execute', 'read'], expiresAt: '2999-01-01T00:00:00Z' })
  const cannotPublish = new Client({ url: engine.url, key })
  expect((await cannotPublish.runs.start(waiting, { key: 'k' })).definition_version).toBe(1)
  expect((await client.keys.list()).keys).toMatchObject([{ key_id }])
  await client.keys.revoke(key_id)

  const start = { definitionId: 'waiting', input: { keepCase: '${body.id}' }, correlation: { userId: '${body.user}' } }
  await client.hooks.put('in', {
    verify: { scheme: 'token', secret: 's'.repeat(32) },
    when: when('body.id', 'exists'),
    start,
  })
  expect((await client.hooks.list()).hooks).toMatchObject([
    { start: { definition_id: 'waiting', input: start.input, correlation: { user_id: '${body.user}' } } },
  ])
  await client.hooks.delete('in')

  await client.schedules.put('yearly', { definitionId: 'waiting', cron: '0 0 1 1 *', timeZone: 'Asia/Tokyo' })
  expect((await client.schedules.pause('yearly')).paused).toBe(true)
  await client.schedules.resume('yearly')
  expect(await client.schedules.get('yearly')).toMatchObject({ paused: false, time_zone: 'Asia/Tokyo' })
  await client.schedules.delete('yearly')
  expect((await client.schedules.list()).schedules).toEqual([])

  await client.projects.update({ retentionMs: 86_400_000 })
  expect(await client.projects.get()).toMatchObject({ retention_ms: 86_400_000 })
  expect(await client.sweep()).toMatchObject({ erased: 0 })
})

test("a scoped key reads and sets its own project's settings without naming it", async () => {
  const { client, engine } = connect()
  const { key } = await client.keys.create({ scopes: ['admin'] })
  const scoped = new Client({ url: engine.url, key })
  await scoped.projects.update({ retentionMs: 86_400_000 })
  expect(await scoped.projects.get()).toEqual({ retention_ms: 86_400_000 })
  expect(await client.projects.get()).toEqual({ retention_ms: 86_400_000 })
  const elsewhere = new Client({ url: engine.url, key, project: 'other' })
  await expect(elsewhere.projects.get()).rejects.toMatchObject({ code: 'forbidden' })
})

test('a key that cannot look up a version is told the ways out', async () => {
  const { client, engine } = connect()
  const { key } = await client.keys.create({ scopes: ['execute'] })
  const start = new Client({ url: engine.url, key }).runs.start(workflow({ id: 'w' }).sleep('a', { ms: 1 }))
  const message = expect.stringMatching(/version of workflow "w".*read.*a version.*definitionId/)
  await expect(start).rejects.toMatchObject({ status: 403, code: 'forbidden', message })
})

test('a refusal names its field and is not repeated', async () => {
  const { client, calls } = connect()
  const error = await client.definitions.put(workflow({ id: 'w' }).sleep('a', { ms: -1 })).catch((error) => error)
  expect(error).toBeInstanceOf(ApiError)
  expect(error).toMatchObject({ status: 400, code: 'bad_request', field: 'steps[0].ms' })
  await expect(client.runs.start({ definitionId: 'w', input: { a: [new Map()] } })).rejects.toThrow(
    'input.a[0] is of type Map',
  )
  await expect(async () => client.runs.eraseSubject('..')).rejects.toThrow('".." is not an id')
  expect(calls).toHaveLength(1)
})

describe('with no engine', () => {
  /** Answers with `respond`, and skips every pause between retries while noting its length. */
  function scripted(respond, options = {}) {
    const pauses = []
    const setTimer = (callback, ms) => systemRuntime.setTimer(callback, ms < 60_000 && pauses.push(ms) ? 0 : ms)
    const runtime = { ...systemRuntime, setTimer, random: () => 0.5 }
    return { pauses, client: new Client({ url: 'http://127.0.0.1:1', key: 'k', fetch: respond, runtime, ...options }) }
  }

  test('it backs off with jitter, on top of Retry-After', async () => {
    const busy = () =>
      Response.json({ error: 'unavailable', message: 'busy' }, { status: 503, headers: { 'retry-after': '2' } })
    const answers = [busy(), new Response('<html>', { status: 502 }), busy(), Response.json({ woken: 0 })]
    const { client, pauses } = scripted(async () => answers.shift())
    expect(await client.sweep()).toEqual({ woken: 0 })
    expect(pauses).toEqual([2_075, 150, 2_300])
  })

  test('it gives up with the cause, and never repeats the making of a key', async () => {
    const send = vi.fn().mockRejectedValue(new TypeError('fetch failed', { cause: new Error('ECONNREFUSED') }))
    const { client } = scripted(send, { retries: 2 })
    await expect(client.runs.wait('r')).rejects.toThrow('no answer from the engine at http://127.0.0.1:1: ECONNREFUSED')
    await expect(client.keys.create({ scopes: ['read'] })).rejects.toThrow(ConnectionError)
    expect(send).toHaveBeenCalledTimes(3 + 1)
  })

  test('options are spelled as the wire has them', async () => {
    const bodies = []
    const { client } = scripted(async (_url, { body }) => Response.json(bodies.push(JSON.parse(body))))
    await client.runs.retry('r', { keepEvents: true, maxCostUsd: 2 })
    await client.runs.retryMany({ status: 'failed', keepEvents: true, maxCostUsd: 2 })
    await client.events.publish({ event: 'e', key: 'k', eventId: '1', userId: 'u' })
    await client.keys.create({ scopes: ['worker'], definitions: ['myFlow'], pools: ['gpu'] })
    await client.hooks.put('h', { verify: { scheme: 'token', secret: 'b', previousSecret: 'a' }, userId: '${body.u}' })
    expect(bodies).toEqual([
      { keep_events: true, max_cost_usd: 2 },
      { status: 'failed', keep_events: true, max_cost_usd: 2 },
      { event: 'e', key: 'k', event_id: '1', user_id: 'u' },
      { scopes: ['worker'], definitions: ['myFlow'], pools: ['gpu'] },
      { verify: { scheme: 'token', secret: 'b', previous_secret: 'a' }, user_id: '${body.u}' },
    ])
  })

  test('an input or a payload that JSON would change is refused before it is sent', async () => {
    const send = vi.fn()
    const { client } = scripted(send)
    const file = Buffer.from('hi')
    await expect(client.runs.startBatch([{ definitionId: 'w', input: { file } }])).rejects.toThrow('runs[0].input.file')
    await expect(client.runs.signal('r', { event: 'e', payload: [file] })).rejects.toThrow(
      'payload[0] is of type Buffer',
    )
    expect(send).not.toHaveBeenCalled()
  })

  test('a request that hangs is cut off', async () => {
    const hang = (_url, { signal }) =>
      new Promise((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)))
    await expect(scripted(hang, { requestTimeoutMs: 5, retries: 0 }).client.sweep()).rejects.toThrow('silent for 5 ms')
  })

  test('a list is followed to its last page', async () => {
    const link = '</v1/api/definitions?cursor=a%2Bb>; rel="next"'
    const { client } = scripted(async (url) =>
      url.endsWith('cursor=a%2Bb') ? Response.json([2]) : Response.json([1], { headers: { link } }),
    )
    expect(await client.definitions.list()).toEqual([1, 2])
    const paged = scripted(async (url) =>
      Response.json(url.endsWith('cursor=c') ? { hooks: [2], page: {} } : { hooks: [1], page: { next_cursor: 'c' } }),
    )
    expect(await paged.client.hooks.list()).toEqual({ hooks: [1, 2] })
  })

  test.each([
    [{ key: 'k' }, 'pass { url } or set STEPWARD_URL'],
    [{ url: 'http://127.0.0.1:1' }, 'pass { key } or set STEPWARD_KEY'],
    [{ url: 'localhost:8787', key: 'k' }, 'url must be an http:// or https:// address'],
    [{ url: 'http://127.0.0.1:1', key: 'a\nb' }, 'key must be printable ASCII'],
  ])('%j is refused', (options, message) => {
    vi.stubEnv('STEPWARD_URL', '').stubEnv('STEPWARD_KEY', '')
    onTestFinished(() => void vi.unstubAllEnvs())
    expect(() => new Client(options)).toThrow(message)
  })
})

test("a signal's stepKey reaches the engine as step_key", async () => {
  const { client, calls } = connect()
  const { run_id } = await client.runs.start(waiting, { key: 'named' })
  const receipt = await client.runs.signal(run_id, { event: 'go', stepKey: 'go', eventId: 'once' })
  expect(receipt.outcome).toBe('delivered')
  expect(calls.at(-1).body).toEqual({ event: 'go', step_key: 'go', event_id: 'once' })
})
