import { describe, expect, test } from 'vitest'
import { DOCTOR_PROJECT } from '../../src/wire/deployment.ts'
import { ROUTE_TABLE } from '../../src/wire/routes.ts'
import { memoryEngine, task } from './fixtures.ts'

describe('GET /me', () => {
  test('gives the admin key every route and no project', async () => {
    expect(await memoryEngine().api.get('/me')).toEqual({
      scopes: ['read', 'write', 'execute', 'worker', 'admin'],
      operations: Object.keys(ROUTE_TABLE),
    })
  })

  test.each([
    [{ scopes: ['read'] }, ['listRuns', 'listHooks'], ['pauseRun', 'listKeys', 'sweep']],
    [{ scopes: ['execute'] }, ['pauseRun'], ['listRuns', 'cancelRuns']],
    [{ scopes: ['read', 'execute'], definitions: ['job'] }, ['listRuns', 'cancelRuns'], ['listHooks']],
  ])('describes the key %j, without its secret', async (request, may, mayNot) => {
    const { api } = memoryEngine()
    const { key, ...made } = await api.post('/keys', { project: 'shop', ...request })
    const { operations, ...me } = (await api.request('GET', '/me', undefined, { key })).body
    expect(me).toEqual(made)
    expect([...may, ...mayNot].filter((name) => operations.includes(name))).toEqual(may)
  })
})

describe('GET /projects', () => {
  const names = ({ projects }) => projects.map(({ name }) => name)

  test('lists those that have stored something, once each, and shows a key only its own', async () => {
    const { api, world } = memoryEngine()
    for (const project of ['shop', 'blog', DOCTOR_PROJECT]) await api.post('/definitions', { ...task('job'), project })
    await api.post('/runs', { project: 'shop', definition_id: 'job' })
    const { key } = await api.post('/keys', { project: 'new', scopes: ['read'] })
    await api.get('/runs?project=misspelled')
    await world.clock.advance(5_000)
    expect(names(await api.get('/projects'))).toEqual(['blog', 'new', 'shop'])
    expect(names((await api.request('GET', '/projects', undefined, { key })).body)).toEqual(['new'])
  })

  test('comes in pages', async () => {
    const { api } = memoryEngine()
    const all = Array.from({ length: 251 }, (_, index) => `p${1_000 + index}`)
    for (const project of all) await api.post('/keys', { project, scopes: ['read'] })
    const first = await api.get('/projects')
    const last = await api.get(`/projects?cursor=${first.page.next_cursor}`)
    expect([names(first), names(last), last.page]).toEqual([all.slice(0, 250), all.slice(250), { has_more: false }])
  })
})
