import { Webhook } from 'standardwebhooks'
import { afterAll, expect, test } from 'vitest'
import { makeProject } from '../cli/project.ts'
import { fail, task } from '../engine/nodes.ts'
import { SECRET } from '../push/loopback.ts'
import { spawnEngine } from '../support/engine-process.ts'
import { listenOnLoopback } from '../support/loopback.ts'

const PATIENCE = { timeout: 30_000 }

const received = []
let answer = (): unknown => null
const receiver = await listenOnLoopback(({ headers, body }) => {
  received.push({ id: headers['webhook-id'], ...new Webhook(SECRET).verify(body, headers) })
  return answer()
})
const engine = await spawnEngine()
const { api } = engine
const { env, stepward, succeed } = await makeProject()
Object.assign(env, { STEPWARD_URL: engine.url, STEPWARD_KEY: engine.key, ALERT_SECRET: SECRET })
afterAll(() => {
  receiver.close()
  return engine.stop()
})

const about = (runId) => received.filter(({ data, others }) => [data, ...others].some(({ run_id }) => run_id === runId))

test('the CLI makes an alert, whose messages the standardwebhooks library accepts', async () => {
  const put = await succeed(`alerts put ops ${receiver.url}/?key=PRIVATE --on run.failed --secret-env ALERT_SECRET`)
  expect(put).toMatch(/ops +ok +0 +0 +http:\S+\?\[redacted\] +run\.failed/)
  await api.post('/definitions', { id: 'doomed', body: { steps: [fail('stop', 'no\u001b[2J')] } })
  const { run_id } = await api.post('/runs', { definition_id: 'doomed' })
  await expect.poll(() => about(run_id), PATIENCE).toMatchObject([{ type: 'run.failed', count: 1 }])
  expect(await succeed('alerts deliveries ops')).toMatch(new RegExp(`run\\.failed +1 +${run_id} .*no\\\\u001b`))
  answer = () => new Response(null, { status: 500 })
  expect(await stepward('alerts test ops')).toMatchObject({ code: 1, stdout: expect.stringContaining('HTTP 500') })
})

test('kill -9 loses neither a message that is on its way nor a failure that was just acknowledged', async () => {
  await api.post('/definitions', { id: 'job', body: { steps: [task('a')] } })
  const { run_id: late } = await api.post('/runs', { definition_id: 'job' })
  const [{ lease_id }] = (await api.post('/steps/claim', { worker_id: 'w', run_id: late })).leases
  answer = () => new Promise(() => {})
  const { run_id: early } = await api.post('/runs', { definition_id: 'doomed' })
  await expect.poll(() => about(early).length, PATIENCE).toBe(1)
  await api.post(`/steps/${lease_id}/fail`, { error: { class: 'fatal', message: 'boom' } })
  await engine.kill()
  expect(engine.output()).not.toMatch(/PRIVATE|whsec/)
  answer = () => null
  await engine.restart()

  await expect.poll(() => [about(early).length > 1, about(late).length], PATIENCE).toEqual([true, 1])
  expect(new Set(about(early).map(({ id }) => id)).size).toBe(1)
})
