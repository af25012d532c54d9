import { expect, test } from 'vitest'
import { handleRequest } from '../../src/server/router.ts'
import { memoryEngine, task } from './fixtures.ts'

test('with no admin key set, the API refuses and says how to set one', async () => {
  const { api, world } = memoryEngine(undefined, {})
  for (const key of ['', 'undefined']) {
    const { status, body } = await api.request('GET', '/runs', undefined, { key })
    expect([status, body.message]).toEqual([401, expect.stringContaining('secret put STEPWARD_ADMIN_KEY')])
  }
  expect((await handleRequest(new Request('http://engine/healthz'), world.platform)).status).toBe(200)
})

test('a key is shown once and stored only as a hash', async () => {
  const { api, world } = memoryEngine()
  const { key, ...shown } = await api.post('/keys', { project: 'a shop', scopes: ['read', 'read'] })
  expect(await api.get('/keys?project=a+shop')).toEqual({ keys: [shown], page: { has_more: false } })
  expect(shown.scopes).toEqual(['read'])
  const stored = JSON.stringify(world.objects().map(({ disk }) => disk.keyed.all()))
  expect(stored).toContain(shown.key_id)
  expect(stored).not.toContain(key.slice(-48))
})

test('a warm request makes no object call for its key, right or wrong', async () => {
  const { api, world } = memoryEngine()
  const { key } = await api.post('/keys', { scopes: ['worker'] })
  const statusWith = async (key) => (await api.request('GET', '/runs', undefined, { key })).status
  await statusWith(key)
  const { requests } = world.counts
  expect(await statusWith(key)).toBe(403)
  expect(await statusWith(key.slice(0, -1) + (key.endsWith('0') ? '1' : '0'))).toBe(401)
  expect(world.counts.requests).toBe(requests)
})

test('a revoked key stops at once where it was revoked, and everywhere within 30 seconds', async () => {
  const { api, world, newIsolate } = memoryEngine()
  const { key, key_id } = await api.post('/keys', { project: 'shop', scopes: ['read'] })
  const elsewhere = newIsolate()
  const statusIn = async (platform) => (await api.request('GET', '/hooks', undefined, { key, platform })).status
  expect([await statusIn(world.platform), await statusIn(elsewhere)]).toEqual([200, 200])
  await api.delete(`/keys/${key_id}`)
  expect(await statusIn(world.platform)).toBe(401)
  await world.clock.advance(30_000)
  expect(await statusIn(elsewhere)).toBe(401)
  expect((await api.request('DELETE', `/keys/${key_id}`)).status).toBe(404)
})

test('a claim that outlives its key gets no lease, and the step goes to another worker', async () => {
  const { api, world, send, settle } = memoryEngine()
  await api.post('/definitions', task('job'))
  const { key, key_id } = await api.post('/keys', { scopes: ['worker'] })
  const claim = send('POST', '/steps/claim', { worker_id: 'revoked', wait_ms: 60_000 }, { key })
  await api.get('/keys')
  await api.delete(`/keys/${key_id}`)
  await world.clock.advance(31_000)
  await api.post('/runs', { definition_id: 'job' })
  expect((await settle(claim)).status).toBe(401)
  expect((await api.post('/steps/claim', { worker_id: 'trusted', wait_ms: 10_000 })).leases).toHaveLength(1)
})

test('a key stops at its expiry, even when warm', async () => {
  const { api, world } = memoryEngine('2027-01-01T00:00:00Z')
  const { key, expires_at } = await api.post('/keys', { scopes: ['read'], expires_at: '2027-01-01T01:00:05+01:00' })
  expect(expires_at).toBe('2027-01-01T00:00:05.000Z')
  await api.get('/hooks', undefined, { key })
  await world.clock.advance(5_000)
  const { status, body } = await api.request('GET', '/hooks', undefined, { key })
  expect([status, body.message]).toEqual([401, `The key expired at ${expires_at}.`])
  expect((await api.request('POST', '/keys', { scopes: ['read'], expires_at })).body.field).toBe('expires_at')
})

test('keys past one page are reached by the cursor', async () => {
  const { api } = memoryEngine()
  const made = await Promise.all(Array.from({ length: 251 }, () => api.post('/keys', { scopes: ['read'] })))
  const first = await api.get('/keys')
  const second = await api.get(`/keys?cursor=${first.page.next_cursor}`)
  expect([first.keys.length, second.page]).toEqual([250, { has_more: false }])
  expect([...first.keys, ...second.keys].map(({ key_id }) => key_id)).toEqual(made.map(({ key_id }) => key_id).sort())
})
