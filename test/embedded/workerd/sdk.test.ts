import { Miniflare } from 'miniflare'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { COMPATIBILITY_DATE } from '../../../src/local/engine.ts'
import { startTestEngine, type TestEngine } from '../../support/engine.ts'
import { bundleWorker } from '../../support/workerd.ts'

let engine: TestEngine
let app: Miniflare

const workerOf = (name, contents, env) => ({
  config: {
    name,
    compatibilityDate: COMPATIBILITY_DATE,
    manifest: { mainModule: 'main.js', modules: { 'main.js': { type: 'esm', contents } } },
    env,
  },
})

beforeAll(async () => {
  engine = await startTestEngine()
  const relay = `export default {
    fetch: (request) => fetch(request.url.replace(new URL(request.url).origin, '${engine.url}'), request),
  }`
  app = new Miniflare({
    host: '127.0.0.1',
    port: 0,
    cf: false,
    enableDevRegistry: false,
    workers: [
      workerOf('app', await bundleWorker('test/embedded/workerd/sdk-app.ts'), {
        ENGINE: { type: 'worker', worker: 'engine' },
        KEY: { type: 'text', value: engine.key },
      }),
      workerOf('engine', relay),
    ],
  })
  await app.ready
})
afterAll(() => Promise.all([app?.dispose(), engine?.stop()]))

async function ask(path) {
  const response = await fetch(new URL(path, await app.ready))
  if (!response.ok) throw new Error(await response.text())
  return response.json()
}

test.concurrent('a client outlives the request that first started a workflow, on a service binding', async () => {
  await ask('/start-and-leave')
  expect(await ask('/start')).toMatchObject({ status: 'succeeded', definition_version: 1 })
})

test.concurrent('a client outlives a request that ended while its worker was publishing', async () => {
  await ask('/serve-and-leave')
  expect(await ask('/start-after-serve')).toMatchObject({ status: 'succeeded' })
})

test.concurrent('requests that overlap share a client', async () => {
  const runs = await Promise.all(Array.from({ length: 8 }, () => ask('/overlap')))
  expect(runs).toMatchObject(Array(8).fill({ status: 'succeeded', definition_version: 1 }))
})

test.concurrent('a burst of starts, and a later one, look the version up once', async () => {
  expect(await ask('/burst')).toEqual(['/v1/api/definitions', ...Array(21).fill('/v1/api/runs')])
})

test.concurrent('a worker that was made while the module loaded serves, and a start waits for it', async () => {
  expect(await ask('/serve')).toEqual({ output: 42, id: expect.stringMatching(/^worker-[\da-f-]{36}$/) })
})

test.concurrent('an agent that was forked while the module loaded runs', async () => {
  expect(await ask('/fork')).toBe('Right now search is healthy. Thank you for asking.')
})
