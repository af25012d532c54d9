import { once } from 'node:events'
import { connect } from 'node:net'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { Webhook } from 'standardwebhooks'
import { afterAll, expect, onTestFinished, test, vi } from 'vitest'
import { Client, createHandler } from '../../src/sdk/index.ts'
import { makeProject } from '../cli/project.ts'
import { eventually } from '../sdk/harness.ts'
import { startTestEngine } from '../support/engine.ts'
import { spawnTree } from '../support/process-tree.ts'
import { page } from './engine.ts'
import { SECRET, serveOnLoopback } from './loopback.ts'
import { recipe } from './recipes.ts'
import { chain, gauge } from './workflows.ts'

const engine = await startTestEngine()
afterAll(async () => {
  await engine.stop()
  expect(engine.logs).toEqual([])
})
const project = await makeProject()
Object.assign(project.env, { STEPWARD_URL: engine.url, STEPWARD_KEY: engine.key, STEPWARD_SECRET: SECRET })
project.write('package.json', '{"type":"module"}')

const clientOf = (name) => new Client({ url: engine.url, key: engine.key, project: name })

function writeWorkflow(more = '') {
  project.write(
    'workflows.ts',
    `import { workflow } from 'stepward'
    export const order = workflow({ id: 'order' })
      .step('reserve', () => console.log('reserving'))
      .step('charge', () => process.env.HANG ? new Promise(() => console.log('charging')) : 'charged')${more}
      .output('\${steps.charge.output}')`,
  )
}

async function startNodeRecipe(env) {
  project.write('server.ts', recipe('server.ts'))
  const tree = spawnTree(process.execPath, ['server.ts'], { cwd: project.cwd, env: { ...project.env, ...env } })
  onTestFinished(() => tree.kill())
  const [, PORT] = await tree.printed(/port: \D*?(?:\[33m)?(\d{4,})/)
  return { ...tree, PORT, url: `http://127.0.0.1:${PORT}/` }
}

test('the Node recipe loses nothing to a SIGKILL in a body, and its next deploy is noticed', {
  timeout: 120_000,
}, async () => {
  const client = clientOf('node')
  writeWorkflow()
  const first = await startNodeRecipe({ PORT: '0', HANG: '1' })
  expect(await project.succeed(`endpoints put app ${first.url} --project node`)).toMatch(/app +ok +0\/50 .* order v1/)
  const { run_id } = await client.runs.start({ definitionId: 'order' })
  await first.printed(/charging/)
  await first.kill()
  await eventually(async () => expect((await client.endpoints.get('app')).status).toBe('failing'))
  expect(await project.succeed('endpoints --project node')).toContain('could not be reached, or hung up')

  writeWorkflow(".step('ship', () => 1)")
  const second = await startNodeRecipe({ PORT: first.PORT })
  expect(await client.runs.wait(run_id)).toMatchObject({ status: 'succeeded', output: 'charged' })
  expect(second.output()).not.toContain('reserving')
  expect(await client.runs.startAndWait({ definitionId: 'order' })).toMatchObject({ definition_version: 2 })
  expect(await project.json('endpoints get app --project node')).toMatchObject({ status: 'ok' })
  await project.succeed('endpoints delete app --project node')
  expect(await client.endpoints.list()).toEqual({ endpoints: [] })
})

test('the Node recipe outlives a connection that drops in the middle of a call', async () => {
  writeWorkflow()
  const { PORT, url, output } = await startNodeRecipe({ PORT: '0' })
  const socket = connect(Number(PORT), '127.0.0.1')
  socket.write('POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 100\r\nExpect: 100-continue\r\n\r\n{')
  await once(socket, 'data')
  await once(socket.resetAndDestroy(), 'close')
  expect(await clientOf('dropped').endpoints.put('app', { url, secret: SECRET })).toMatchObject({ status: 'ok' })
  expect(output()).not.toContain('Error')
})

test('the Lambda recipe serves the events of a function URL', async () => {
  const client = clientOf('lambda')
  writeWorkflow()
  project.write('lambda.ts', recipe('lambda.ts'))
  vi.stubEnv('STEPWARD_SECRET', SECRET)
  onTestFinished(() => void vi.unstubAllEnvs())
  const { handler } = await import(pathToFileURL(join(project.cwd, 'lambda.ts')).href)
  const { url } = await serveOnLoopback(async (request) => {
    const event = {
      headers: Object.fromEntries(request.headers),
      body: btoa(await request.text()),
      isBase64Encoded: true,
    }
    const { statusCode, headers, body } = await handler(event)
    return new Response(body, { status: statusCode, headers })
  })
  await client.endpoints.put('app', { url, secret: SECRET })
  expect((await client.runs.startAndWait({ definitionId: 'order' })).output).toBe('charged')
})

test('calls pass the standardwebhooks library, and one that is replayed or altered runs nothing', async () => {
  const client = clientOf('signed')
  const { counts, body } = gauge(() => {})
  const handler = createHandler({ workflows: [chain(1, body)], secret: SECRET })
  const calls = []
  const { url } = await serveOnLoopback(async (request) => {
    calls.push({ method: 'POST', headers: Object.fromEntries(request.headers), body: await request.clone().text() })
    return handler(request)
  })
  await client.endpoints.put('app', { url, secret: SECRET })
  await client.runs.startAndWait({ definitionId: 'chain', version: 1 })
  const types = calls.map((call) => new Webhook(SECRET).verify(call.body, call.headers).type)
  expect(types).toEqual(['endpoint.describe', 'steps.ready'])
  const [, call] = calls
  const statusOf = async (init) => (await handler(new Request(url, init))).status
  expect([await statusOf(call), await statusOf({ ...call, body: `${call.body} ` }), counts.begun]).toEqual([
    502, 401, 1,
  ])
})

test.each([
  { name: 'html', standIn: page(200), says: 'an HTML page' },
  {
    name: 'redirect',
    standIn: () => new Response(null, { status: 307, headers: { location: '/moved' } }),
    says: 'a redirect',
  },
])('a run waits out an endpoint that answers with $says', async ({ name, standIn, says }) => {
  const client = clientOf(name)
  const handler = createHandler({ workflows: [chain(1, undefined, { effect: 'at_most_once' })], secret: SECRET })
  const paths = new Set()
  let answer = handler
  const { url } = await serveOnLoopback((request) => paths.add(new URL(request.url).pathname) && answer(request))
  await client.endpoints.put('app', { url, secret: SECRET })
  answer = standIn
  const { run_id } = await client.runs.start({ definitionId: 'chain' })
  await eventually(async () => expect((await client.runs.get(run_id)).run.waiting_on.message).toContain(says))
  expect(await project.succeed(`show ${run_id}`)).not.toContain('a worker that serves')
  answer = handler
  expect((await client.runs.wait(run_id)).status).toBe('succeeded')
  expect([...paths]).toEqual(['/'])
})

test.each([
  { line: 'endpoints put app', says: "either the handler's address or --binding" },
  { line: 'endpoints put app --binding APP --secret-env UNSET', says: 'is not set' },
  { line: 'endpoints put app --binding APP', says: 'has no service binding named APP' },
  { line: 'endpoints put app --binding DEFINITIONS', says: 'has no service binding named DEFINITIONS' },
])('stepward $line fails and says why', async ({ line, says }) => {
  const { code, stderr } = await project.stepward(line)
  expect([code > 0, stderr]).toEqual([true, expect.stringContaining(says)])
})
