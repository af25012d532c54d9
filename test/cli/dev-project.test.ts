import { readFileSync, rmSync, statSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { experimental_readRawConfig } from 'wrangler'
import { startProjectWorker } from '../../src/local/project-worker.ts'
import { makeProject } from './project.ts'

const { cwd, env, write, stepward, succeed, json, spawn } = await makeProject()
env.WRANGLER_REGISTRY_PATH = join(cwd, '.registry')

const read = (file) => readFileSync(join(cwd, file), 'utf8')
write('package.json', '{ "dependencies": { "stepward": "*" } }')
await succeed('init')

const { rawConfig } = experimental_readRawConfig({ config: join(cwd, 'wrangler.toml') })
const config = { ...rawConfig, d1_databases: [{ binding: 'DB', database_name: 'shop', database_id: 'shop' }] }
rmSync(join(cwd, 'wrangler.toml'))
write('wrangler.jsonc', `// With a comment.\n${JSON.stringify(config)}`)

const engineWith = (options = '') => `import { workflow } from 'stepward'
  import { createEngine } from 'stepward/server'
  import { order } from './workflows.ts'
  export * from 'stepward/server'
  const look = async ({ env }) => [env.CURRENCY, env.TOKEN ?? null, await env.DB.prepare('select 7 as n').first('n')]
  const bindings = workflow({ id: 'bindings' }).step('look', look).output('\${steps.look.output}')
  const address = workflow({ id: 'address' }).step('a', ({ env }) => env.STEPWARD_PUBLIC_URL).output('\${steps.a.output}')
  export default createEngine({ workflows: [order, bindings, address], ${options} })`
write('engine.ts', engineWith())

let dev = spawn('dev --port 0')
const [, url, key] = await dev.printed(/dashboard +(\S+)\/#key=(\w+)/)
await dev.printed(/Serving order v1, bindings v1/)
const waiting = await succeed(['run', 'order', '--input', '{"id": "A-1", "amount": 400}'])

const bindings = async () => (await json('run bindings --wait')).output

async function save(file, text, reaction) {
  const before = dev.output().length
  write(file, text)
  await expect.poll(() => dev.output().slice(before), { timeout: 20_000 }).toMatch(reaction)
}

test('the admin key is the private one that init made', () => {
  expect(read('.dev.vars')).toBe(`STEPWARD_ADMIN_KEY=${key}\n`)
  expect(key).toHaveLength(64)
  for (const file of ['.dev.vars', '.stepward/dev.json']) expect(statSync(join(cwd, file)).mode & 0o077).toBe(0)
  expect(read('.gitignore').split('\n')).toContain('.dev.vars')
})

test('the Worker knows the port that was chosen for it', async () => {
  expect((await json('run address --wait')).output).toBe(url)
})

test('it goes to no other machine', async () => {
  const { code, stderr } = await stepward('runs --url https://engine.invalid')
  expect([code, stderr]).toEqual([2, expect.stringContaining('There is no key')])
})

test('steps have the bindings and variables of the config, and those of .dev.vars once it is saved', async () => {
  expect(await bindings()).toEqual(['usd', null, 7])
  await save('.dev.vars', `${read('.dev.vars')}TOKEN=local\n`, /Serving/)
  expect(await bindings()).toEqual(['usd', 'local', 7])
})

test('mistakes are shown and survived, and the link follows the dashboard', async () => {
  await save('engine.ts', 'export default (', /engine\.ts:1:\d+[\s\S]*Save a file/)
  await save('engine.ts', engineWith('concurrency: 0'), /concurrency must be[\s\S]*Save a file/)
  await save('engine.ts', engineWith("fetch: () => new Response('mine')"), /Serving/)
  expect(dev.output()).toContain(`dashboard  ${url}/_stepward/#key=${key}`)
  expect(await (await fetch(url)).text()).toBe('mine')
})

test('a second one is refused the same folder and the same port', async () => {
  expect((await stepward('dev --port 0')).stderr).toContain('another engine is using')
  const second = await stepward(`dev --data other --port ${new URL(url).port}`)
  expect(second).toMatchObject({ code: 2, stderr: expect.stringContaining('is in use') })
})

test('a run outlives kill -9, a lost .dev.vars and a start that fails', async () => {
  // It resolves only when all that share the process's output have ended too.
  process.kill(dev.pid, 'SIGKILL')
  await dev.exited
  rmSync(join(cwd, '.dev.vars'))
  write('engine.ts', engineWith('concurrency: 0'))
  dev = spawn('dev --port 0')
  await dev.printed(/Save a file/)
  await save('engine.ts', engineWith(), /Serving order v1/)
  await succeed('publish approved A-1')
  await succeed(`watch ${waiting}`)
  expect(JSON.stringify(await json(`show ${waiting}`))).toContain('"output":{"charged":405}')
})

test('a Worker that is started only to be read can call nothing', async () => {
  let calls = 0
  const outside = createServer((_, response) => response.end(`call ${++calls}`))
  await new Promise((listening) => outside.listen(0, '127.0.0.1', listening))
  onTestFinished(() => void outside.close())
  const callOut = `fetch: () => fetch('http://127.0.0.1:${outside.address().port}')`
  await save('engine.ts', engineWith(callOut), /Serving/)
  const [, served] = await dev.printed(/listening on (\S+)/)
  expect(await (await fetch(served)).text()).toBe('call 1')

  const { promise, resolve, reject } = Promise.withResolvers()
  const options = { config: join(cwd, 'wrangler.jsonc'), adminKey: 'key', onLoad: resolve, onFailure: reject }
  const worker = await startProjectWorker(options)
  onTestFinished(() => worker.stop())
  expect([(await fetch((await promise).url)).status, calls]).toEqual([500, 1])
})
