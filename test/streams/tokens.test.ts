import { workflow } from 'stepward'
import { createTestEngine } from 'stepward/testing'
import { describe, expect, test } from 'vitest'
import { redactText } from '../../src/common/redact-text.ts'
import { readToken, signToken } from '../../src/common/token.ts'
import { ROUTES } from '../../src/server/routes.ts'
import { fullPath } from '../../src/wire/routes.ts'
import { CONTINUE, DAY, HOUR, MINUTE, SECOND, task, wait } from '../engine/nodes.ts'
import { refusal } from '../runs/driver.ts'
import { newEngine } from '../runs/engine.ts'
import { readScenes, restore } from '../stored-data/rows.ts'
import { anonymous, collect, PUBLIC_URL, write } from './support.ts'

const ALL = ['stream', 'progress', 'result', 'cancel', 'signal:go']

const tokenFor = async (engine, id, allow, fields = {}) =>
  (await engine.post(`/runs/${id}/tokens`, { allow, ...fields })).token

async function send(engine, bearer, line, body = undefined) {
  const [method, path] = line.split(' ')
  const init = { method, headers: { authorization: `Bearer ${bearer}` }, body: body && JSON.stringify(body) }
  const response = await anonymous(engine, path, init)
  return {
    status: response.status,
    origins: response.headers.get('access-control-allow-origin'),
    body: await response.json(),
  }
}

async function waiting() {
  const engine = newEngine()
  return { engine, id: await engine.launch([wait('w'), wait('other', { event: 'other' })]) }
}

test.each([
  ['GET /stream?follow=false', ['stream']],
  ['GET ', ['progress']],
  ['GET /events', ['progress']],
  ['GET /result', ['progress', 'result']],
  ['POST /signal', ['signal:go'], { event: 'go' }],
  ['POST /signal', [], { event: 'other' }],
  ['POST /cancel', ['cancel']],
  ['POST /cancel', [], { compensate: false }],
])('%s is for a token with one of %j', async (line, allowed, body = undefined) => {
  const { engine, id } = await waiting()
  for (const grant of ALL) {
    const answer = await send(engine, await tokenFor(engine, id, [grant]), line.replace(' ', ` /runs/${id}`), body)
    expect([grant, answer.status, answer.origins]).toEqual([grant, allowed.includes(grant) ? 200 : 403, '*'])
  }
})

test('every other route refuses a token, and is closed to other origins', async () => {
  const { engine, id } = await waiting()
  const token = await tokenFor(engine, id, ALL)
  expect(
    ROUTES.filter(({ tokens }) => tokens)
      .map(({ name }) => name)
      .sort(),
  ).toEqual([...['awaitResult', 'cancelRun', 'getRun', 'readJournal', 'readStream', 'signalRun']])
  for (const route of ROUTES.filter(({ tokens, access }) => !tokens && access !== 'open')) {
    const url = `http://engine.test${fullPath(route).replace(/:\w+/g, id)}`
    expect(await send(engine, token, `${route.method} ${url}`), route.name).toMatchObject({
      status: 401,
      origins: null,
    })
    const preflight = await anonymous(engine, url, {
      method: 'OPTIONS',
      headers: { 'access-control-request-method': route.method },
    })
    expect([route.name, preflight.status, preflight.headers.get('access-control-allow-origin')]).toEqual([
      route.name,
      404,
      null,
    ])
  }
  expect((await engine.fetch('GET', `/runs/${id}`)).headers.get('access-control-allow-origin')).toBeNull()
})

test('it works in the URL, where a key does not', async () => {
  const { engine, id } = await waiting()
  const response = await anonymous(engine, `/runs/${id}?limit=1&token=${await tokenFor(engine, id, ALL)}`)
  expect([response.status, response.headers.get('cache-control')]).toEqual([200, 'no-store, no-transform'])
  expect((await anonymous(engine, `/runs/${id}?token=admin-key-for-tests`)).status).toBe(401)
})

test("an altered token, another run's and an erased run's all get the answer that a run which never was gives", async () => {
  const engine = newEngine(PUBLIC_URL)
  const [id, other, erased] = [
    await engine.launch([task('a')]),
    await engine.launch([wait('w')]),
    await engine.launch([wait('w')]),
  ]
  const unknown = `run_${'0'.repeat(32)}`
  const [token, ofErased] = [await tokenFor(engine, id, ['result']), await tokenFor(engine, erased, ALL)]
  await engine.control(erased, 'cancel')
  await engine.delete(`/runs/${erased}`)
  const { claims } = readToken(token.slice('swrun_'.length))
  const signature = token.split('.')[1]
  const altered = (changes) => `swrun_${signToken('', { ...claims, ...changes }).split('.')[0]}.${signature}`
  const { approvals } = await engine.lease()
  const tries = [
    [id, altered({ allow: ALL })],
    [id, altered({ until: 1 })],
    [id, token.slice(0, -1)],
    [id, 'swrun_'],
    [id, `swrun_${signToken(approvals.key, claims)}`],
    [other, token],
    [other, altered({ run: other })],
    [erased, ofErased],
    [unknown, altered({ run: unknown })],
    ['nonsense', altered({ run: 'nonsense' })],
  ]
  const { rowsWritten } = await engine.costOf(async () => {
    for (const [runId, bearer] of tries) {
      expect(await send(engine, bearer, `GET /runs/${runId}/result`)).toEqual({
        status: 401,
        origins: '*',
        body: { error: 'unauthorized', message: 'The token is not valid for this run.' },
      })
    }
  })
  expect(rowsWritten).toBe(0)
})

test('it expires after an hour, also in the middle of a stream', async () => {
  const engine = newEngine()
  const id = await engine.launch([task('a')])
  const lease = await engine.lease({ lease_ms: DAY })
  const token = await tokenFor(engine, id, ALL)
  const reader = collect(await anonymous(engine, `/runs/${id}/stream?token=${token}`))
  await engine.advance(HOUR - SECOND)
  await write(engine, lease, 0, 'in time')
  await engine.advance(SECOND)
  await write(engine, lease, 1, 'too late')
  await reader.done
  expect(reader.events).toMatchObject([{ chunk: 'in time' }])
  expect(await send(engine, token, `GET /runs/${id}`)).toMatchObject({ status: 401, body: { message: /expired/ } })
})

test('progress shows no value, key or error text, and result adds only the output and the error', async () => {
  const engine = newEngine()
  const steps = [task('a'), task('b', CONTINUE), wait('w', { key: '${input}' })]
  const start = { correlation: { user_id: 'hush' }, idempotency_key: 'hush' }
  const id = await engine.launch({ steps, output: 'the output' }, 'hush', start)
  await engine.complete(await engine.lease({ worker_id: 'hush' }), 'hush', { state: { hush: 1 } })
  await engine.send(await engine.lease(), 'fail', { error: { class: 'fatal', message: 'hush', details: 'hush' } })
  const [progress, result] = [await tokenFor(engine, id, ['progress']), await tokenFor(engine, id, ['result'])]
  const journal = (
    await anonymous(engine, `/runs/${id}/events?values=true&token=${progress}`, {
      headers: { accept: 'text/event-stream' },
    })
  ).text()
  const read = async (token, path) => (await send(engine, token, `GET /runs/${id}${path}`)).body
  const detail = await read(progress, '?values=true')
  expect(detail).toMatchObject({
    run: { status: 'running', waiting_on: { reason: 'event', event: 'go', step_key: 'w' } },
    steps: [{ status: 'succeeded' }, { status: 'failed' }, { status: 'running' }],
    waits: [{ step_key: 'w', event: 'go' }],
  })
  await engine.signal(id, { payload: 'hush' })
  const shown = [detail, await read(progress, '/result'), await read(progress, '/events'), await journal]
  expect(shown[3]).toContain('run_ended')
  expect(JSON.stringify(shown)).not.toMatch(/hush|the output|cost/)
  expect(await read(result, '/result')).toMatchObject({ status: 'succeeded', output: 'the output' })
  expect(JSON.stringify(await read(result, '/result'))).not.toContain('hush')
})

describe('a key', () => {
  const grant = async (engine, id, key, body) => send(engine, key.key, `POST /runs/${id}/tokens`, body)

  test.each([
    ['read', ['stream', 'progress', 'result']],
    ['execute', ['result', 'cancel', 'signal:go']],
    ['worker', []],
  ])('with %s can grant %j', async (scope, allowed) => {
    const { engine, id } = await waiting()
    const key = await engine.post('/keys', { scopes: [scope] })
    for (const one of ALL)
      expect([one, (await grant(engine, id, key, { allow: [one] })).status]).toEqual([
        one,
        allowed.includes(one) ? 200 : 403,
      ])
  })

  test.each([{ project: 'other' }, { definitions: ['other'] }])('limited to %j finds no such run', async (limits) => {
    const { engine, id } = await waiting()
    const key = await engine.post('/keys', { scopes: ['read'], ...limits })
    expect((await grant(engine, id, key, { allow: ['stream'] })).status).toBe(404)
  })

  test('makes no token that outlasts it, by its expiry or by its revocation', async () => {
    const { engine, id } = await waiting()
    const expires_at = new Date(engine.now() + 10 * MINUTE).toISOString()
    const key = await engine.post('/keys', { scopes: ['read'], expires_at })
    expect((await grant(engine, id, key, { allow: ['result'], expires_in_ms: HOUR })).status).toBe(403)
    const { body } = await grant(engine, id, key, { allow: ['result'] })
    expect(body.expires_at).toBe(expires_at)
    expect((await send(engine, body.token, `GET /runs/${id}/result`)).status).toBe(200)
    await engine.delete(`/keys/${key.key_id}`)
    expect((await send(engine, body.token, `GET /runs/${id}/result`)).status).toBe(401)
  })
})

test.each([
  [{}, 'allow'],
  [{ allow: [] }, 'allow'],
  [{ allow: ['read'] }, 'allow[0]'],
  [{ allow: ['signal:'] }, 'allow[0]'],
  [{ allow: ['stream'], expires_in_ms: 0 }, 'expires_in_ms'],
  [{ allow: ['stream'], expires_in_ms: 30 * DAY + 1 }, 'expires_in_ms'],
])('%j is refused', async (body, field) => {
  const { engine, id } = await waiting()
  expect(await refusal(engine.post(`/runs/${id}/tokens`, body))).toMatchObject({ http: 400, field })
})

test('a token costs no row, outlives a restart and a new admin key, and is hidden in logs', async () => {
  const { engine, id } = await waiting()
  expect((await engine.costOf(() => tokenFor(engine, id, ALL))).rowsWritten).toBe(0)
  const token = await tokenFor(engine, id, ALL)
  engine.world.deploy({ STEPWARD_ADMIN_KEY: 'another' })
  engine.restart()
  expect((await send(engine, token, `GET /runs/${id}`)).status).toBe(200)
  expect(redactText(`failed on ${token} here`)).toBe('failed on [redacted] here')
})

test('a run from 0.1.0 gets its secret when it first needs one', async () => {
  const engine = newEngine()
  const { runId } = restore(engine.world, readScenes('0.1.0').leases)
  const token = await tokenFor(engine, runId, ALL)
  engine.restart()
  expect((await send(engine, token, `GET /runs/${runId}/stream?follow=false`)).body).toMatchObject({ events: [] })
})

test('a RunClient follows, signals and awaits its run', async () => {
  const flow = workflow({ id: 'ask' })
    .step('greet', (ctx) => ctx.stream.write('who?'))
    .waitFor('name', { event: 'name', key: 'k', timeoutMs: HOUR })
    .output('${steps.name.output}')
  const engine = await createTestEngine({ workflows: [flow] })
  const { run_id } = await engine.client.runs.start(flow)
  const { token } = await engine.client.runs.createToken(run_id, {
    allow: ['stream', 'progress', 'result', 'signal:name'],
  })
  const run = engine.runClient(token)
  for await (const { chunk } of run.stream()) {
    expect([chunk, (await run.progress()).waits]).toMatchObject(['who?', [{ step_key: 'name' }]])
    await expect(run.signal({ event: 'name', stepKey: 'greet' })).rejects.toMatchObject({ status: 409 })
    await run.signal({ event: 'name', payload: 'Ada', stepKey: 'name' })
  }
  expect(await run.wait()).toMatchObject({ run_id: run.runId, output: 'Ada' })
  expect((await Array.fromAsync(run.watch())).at(-1).kind).toBe('run_ended')
  await expect(run.cancel()).rejects.toMatchObject({ status: 403 })
  expect(() => engine.runClient('a-key')).toThrow('createToken')
})
