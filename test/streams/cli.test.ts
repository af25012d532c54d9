import { afterAll, expect, test } from 'vitest'
import { makeProject } from '../cli/project.ts'
import { task } from '../engine/nodes.ts'
import { startTestEngine } from '../support/engine.ts'
import { apiAt } from '../support/http.ts'

const engine = await startTestEngine()
afterAll(() => engine.stop())
const { env, stepward, succeed, spawn } = await makeProject()
Object.assign(env, { STEPWARD_URL: engine.url, STEPWARD_KEY: engine.key })
const { api } = engine
await api.post('/definitions', { id: 'talk', body: { steps: [task('say')] } })

test('stream follows a run to its end, and keeps its text from steering the terminal', async () => {
  const { run_id } = await api.post('/runs', { definition_id: 'talk' })
  const [{ lease_id }] = (await api.post('/steps/claim', { worker_id: 'w', run_id })).leases
  await api.post(`/steps/${lease_id}/heartbeat`, { chunks: ['\u001b[2J\u202e'], chunk_offset: 0 })
  expect(await succeed(`stream ${run_id} --no-follow`)).toBe('1  say  "\\u001b[2J\\u202e"')
  const following = spawn(`stream ${run_id}`)
  await following.printed(/1 {2}say/)
  await api.post(`/steps/${lease_id}/complete`, { chunks: [{ n: 2 }], chunk_offset: 1 })
  expect(await following.exited).toBe(0)
  expect(following.output()).toMatch(/\n2 {2}say {2}\{"n":2\}\n$/)
  expect(JSON.parse(await succeed(`stream ${run_id} --after 1 --json`))).toMatchObject({ id: 2, chunk: { n: 2 } })
})

test('token prints only the token on standard output', async () => {
  const { run_id } = await api.post('/runs', { definition_id: 'talk' })
  const token = await succeed(`token ${run_id} --allow progress,cancel --expires-in 15m`)
  expect(await apiAt(engine.url, token).post(`/runs/${run_id}/cancel`, {})).toMatchObject({ status: 'cancelled' })
  expect((await stepward(`token ${run_id} --allow all`)).stderr).toContain('must be stream, progress')
  expect((await stepward(`token ${run_id} --allow stream --expires-in soon`)).stderr).toContain('such as 90s')
})

test('dev tells its engine where approval links lead, also on a port that it chose', async () => {
  Object.assign(env, { STEPWARD_ADMIN_KEY: engine.key })
  const [, url] = await spawn('dev --port 0').printed(/listening on (\S+)\n/)
  const local = apiAt(url, engine.key)
  await local.post('/definitions', { id: 'talk', body: { steps: [task('say')] } })
  const { run_id } = await local.post('/runs', { definition_id: 'talk' })
  const [{ approvals }] = (await local.post('/steps/claim', { worker_id: 'w', run_id })).leases
  expect(approvals.url).toBe(`${url}/v1/approvals/${run_id}`)
})
