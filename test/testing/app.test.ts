import { setTimeout } from 'node:timers/promises'
import { Hono } from 'hono'
import { workflow } from 'stepward'
import { createEngine, engineClient } from 'stepward/server'
import { createTestEngine } from 'stepward/testing'
import { expect, test, vi } from 'vitest'
import { buildIfStale } from '../../scripts/build.js'
import { runCommand } from '../support/command.ts'
import { ROOT } from '../support/files.ts'

const DAY_MS = 86_400_000

const greet = workflow<string>({ id: 'greet' })
  .step('say', (ctx, name) => `${ctx.env.GREETING}, ${name}`)
  .output('${steps.say.output}')

const app = new Hono()
  .get('/greet/:name', async (c) =>
    c.text((await engineClient(c.env).runs.startAndWait(greet, c.req.param('name'))).output),
  )
  .post('/later', (c) => {
    c.executionCtx.waitUntil(setTimeout(20).then(() => engineClient(c.env).runs.start(greet, 'late')))
    return c.text('soon')
  })

const outputsOf = async ({ runs }) =>
  Promise.all((await runs.list()).runs.map(async ({ run_id }) => (await runs.wait(run_id)).output))

test("the user's routes start runs, and two engines keep their own env", async () => {
  const main = createEngine({ workflows: [greet], fetch: app.fetch })
  const [english, french] = await Promise.all(
    ['Hello', 'Salut'].map((GREETING) => createTestEngine({ main, env: { GREETING } })),
  )
  const answers = [await english.fetch('/greet/Ada'), await french.fetch(new Request('http://localhost/greet/Ada'))]
  expect(await Promise.all(answers.map((answer) => answer.text()))).toEqual(['Hello, Ada', 'Salut, Ada'])
})

test("the engine's paths are its own, and fetch adds no key", async () => {
  const engine = await createTestEngine({ workflows: [greet], fetch: () => new Response('mine') })
  expect((await engine.fetch('/v1/api/runs')).status).toBe(401)
  expect(await (await engine.fetch('/v1/mine')).text()).toBe('mine')
})

test('advance waits for what a route left to waitUntil', async () => {
  const engine = await createTestEngine({ workflows: [greet], fetch: app.fetch, env: { GREETING: 'Hello' } })
  await engine.fetch('/later', { method: 'POST' })
  await engine.advance(5_000)
  expect(await outputsOf(engine.client)).toEqual(['Hello, late'])
})

test("hooks and schedules are published in the Worker's project, as records or from env", async () => {
  const main = createEngine({
    workflows: [greet],
    project: 'shop',
    hooks: (env) => ({
      visit: {
        verify: { scheme: 'token', secret: env.TOKEN },
        start: { definitionId: 'greet', input: '${body.name}' },
      },
    }),
    schedules: { nightly: { definitionId: 'greet', cron: '0 3 * * *', input: 'night' } },
  })
  const TOKEN = 'a-token-that-is-long-enough'
  const engine = await createTestEngine({ main, env: { GREETING: 'Hello', TOKEN } })
  const deliver = (token) =>
    engine.fetch('/v1/hooks/shop/visit', { method: 'POST', headers: { 'x-token': token }, body: '{"name":"Ada"}' })
  expect([(await deliver('a guess')).status, (await deliver(TOKEN)).status]).toEqual([401, 200])
  await engine.advance(DAY_MS)
  expect(await outputsOf(engine.client)).toEqual(['Hello, night', 'Hello, Ada'])
  expect(await outputsOf(engineClient(engine.env, { project: 'default' }))).toEqual([])
})

test('a body that waits for another run lets the clock go on, but does not move it', async () => {
  const slow = workflow({ id: 'slow' }).sleep('rest', { ms: 600_000 }).output('rested')
  const outer = workflow({ id: 'outer' })
    .step('ask', async (ctx) => (await engineClient(ctx.env).runs.startAndWait(slow)).output)
    .output('${steps.ask.output}')
  const engine = await createTestEngine({ workflows: [outer, slow] })
  const { run_id, created_at } = await engine.client.runs.start(outer)
  await engine.advance(60_000)
  await setTimeout(20)
  expect(engine.now() - Date.parse(created_at)).toBe(60_000)
  expect((await engine.client.runs.wait(run_id)).output).toBe('rested')
  expect(await engine.attempts(run_id)).toHaveLength(1)
})

test('steps from code get env, start runs and sleep on the virtual clock', async () => {
  const visit = workflow({ id: 'visit' })
    .agent('stay', async (ctx) => {
      await ctx.sleep('night', { ms: DAY_MS })
      return ctx.step('ask', async () => (await engineClient(ctx.env).runs.startAndWait(greet, 'Ada')).output)
    })
    .output('${steps.stay.output}')
  const { client } = await createTestEngine({ workflows: [visit, greet], env: { GREETING: 'Hello' } })
  expect((await client.runs.startAndWait(visit)).output).toBe('Hello, Ada')
})

test("the Worker's other handlers can be called with engine.env, and its onStepFailure is told", async () => {
  const onStepFailure = vi.fn()
  const queue = ({ messages }, env) => engineClient(env).runs.start(greet, messages[0].body)
  const main = createEngine({ workflows: [greet], queue, onStepFailure })
  const engine = await createTestEngine({ main })
  engine.replace(greet, 'say', (_ctx, name) => Promise.reject(new Error(`no ${name}`)))
  await main.queue({ messages: [{ body: 'Ada' }] }, engine.env)
  await engine.advance()
  expect(onStepFailure.mock.calls).toMatchObject([[{ error: { message: 'no Ada' } }]])
})

test("the engine reads its variables from env, as a deployment's does", async () => {
  const priced = workflow({ id: 'priced' }).step('ask', (ctx) =>
    ctx.addUsage({ model: 'own', inputTokens: 1e6, outputTokens: 0 }),
  )
  const env = { STEPWARD_PRICES: JSON.stringify({ own: { input: 2, output: 2 } }) }
  const { client } = await createTestEngine({ workflows: [priced], env })
  expect((await client.runs.startAndWait(priced)).cost_usd).toBe(2)
})

test.each([
  [{}, 'needs workflows'],
  [{ main: app }, 'main must be what createEngine returned'],
  [{ workflows: [greet], schedules: { often: { definitionId: 'greet', cron: 'soon' } } }, /schedule "often".*cron/],
  [
    { workflows: [greet], hooks: { pay: { verify: { scheme: 'stripe' }, event: 'a', key: 'b' } } },
    /hook "pay".*secret/,
  ],
])('a mistake in the options is named (%#)', async (options, message) => {
  await expect(createTestEngine(options)).rejects.toThrow(message)
})

test("outside a test engine, the Worker's code says what it needs", () => {
  expect(() => engineClient({})).toThrow("needs a test engine's env")
  expect(() => createEngine().fetch()).toThrow('createTestEngine({ main })')
})

test("plain Node loads a Worker's main module from the built package", async () => {
  await buildIfStale()
  const script = `import { createTestEngine } from 'stepward/testing'
    import main from './examples/shop/src/index.ts'
    const engine = await createTestEngine({ main, env: { STRIPE_WEBHOOK_SECRET: 'whsec_1', STAFF_TOKEN: 'staff' } })
    const answer = await engine.fetch('/staff/orders/1/approve', { method: 'POST', headers: { authorization: 'Bearer staff' } })
    console.log(await answer.text())`
  const { stdout, stderr } = await runCommand(process.execPath, ['--input-type=module', '--eval', script], {
    cwd: ROOT,
  })
  expect(stdout, stderr).toBe('{"outcome":"parked"}\n')
})
