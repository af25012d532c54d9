import { execFile, spawnSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { promisify } from 'node:util'
import { build } from 'esbuild'
import { Miniflare } from 'miniflare'
import { AgentError, ModelError, WorkflowContractError } from 'stepward/agent'
import { beforeAll, expect, onTestFinished, test } from 'vitest'
import { buildIfStale } from '../../scripts/build.js'
import { COMPATIBILITY_DATE } from '../../src/local/engine.ts'
import { ROOT } from '../support/files.ts'

const run = async (program, ...args) => (await promisify(execFile)(program, args, { cwd: ROOT })).stdout
const bundle = (entry, options) =>
  build({ absWorkingDir: ROOT, entryPoints: [entry], bundle: true, format: 'esm', write: false, ...options })
const ANSWER = 'Right now search is healthy. Thank you for asking.'

beforeAll(() => buildIfStale())

test('the compiler infers states, targets and outputs, and catches each listed mistake', () => {
  const { stdout, status } = spawnSync(
    process.execPath,
    ['node_modules/typescript/bin/tsc', '-p', 'test/agent/types'],
    { cwd: ROOT },
  )
  expect([`${stdout}`, status]).toEqual(['', 0])
})

test('the example answers offline, then forks with an added node', async () => {
  const output = await run(process.execPath, 'examples/service-agent/demo.ts', 'Is search up?')
  expect(output).toContain('Agent: Right now search is healthy.\n  by way of understand > look_up > answer\n')
  expect(output).toContain(`Fork: ${ANSWER}\n  by way of understand > look_up > answer > sign_off\n`)
})

test("the manual's first example prints what it says", async () => {
  const [, code] = /```ts\n(.*?)```/s.exec(readFileSync(join(ROOT, 'docs/agents.md'), 'utf8'))
  const [, promised] = /console\.log.* \/\/ (.*)/.exec(code)
  expect(await run(process.execPath, '--input-type=module-typescript', '--eval', code)).toBe(`${promised}\n`)
})

test('the entry imports nothing of the server or the engine', async () => {
  const { metafile } = await bundle('src/agent/index.ts', { metafile: true, packages: 'external' })
  const folders = Object.keys(metafile.inputs).map((path) => path.split('/')[1])
  expect(new Set(folders)).toEqual(new Set(['agent', 'common', 'sdk']))
})

test('errors from a second copy of the package are recognised', async () => {
  const { outputFiles } = await bundle('src/agent/errors.ts', { minify: true })
  const theirs = await import(`data:text/javascript;base64,${Buffer.from(outputFiles[0].text).toString('base64')}`)
  const ours = { AgentError, WorkflowContractError, ModelError }
  const names = Object.keys(ours)
  const recognised = (name) => names.filter((type) => new theirs[name]('CODE', 'message', {}) instanceof ours[type])
  expect(theirs.AgentError).not.toBe(ours.AgentError)
  expect(names.map(recognised)).toEqual([
    ['AgentError'],
    ['AgentError', 'WorkflowContractError'],
    ['AgentError', 'ModelError'],
  ])
})

const node20 = process.env.PATH.split(delimiter)
  .map((folder) => join(folder, 'node'))
  .find((node) => `${spawnSync(node, ['--version']).stdout}`.startsWith('v20.'))

test.skipIf(!node20)('the built entry runs on Node 20, where one is on the PATH', async () => {
  const { outputFiles } = await bundle('test/agent/portable.ts', { packages: 'external' })
  const script = `${outputFiles[0].text}\nconsole.log(JSON.stringify(await exercise()))`
  expect(JSON.parse(await run(node20, '--input-type=module', '--eval', script))).toEqual([
    ANSWER,
    'cached',
    'TIMEOUT',
    'streamed',
  ])
})

test('the built entry runs inside workerd, with an engine made in the global scope', async () => {
  const { outputFiles } = await bundle('test/agent/portable.ts', { conditions: ['workerd', 'worker'] })
  const manifest = { mainModule: 'agent.js', modules: { 'agent.js': { type: 'esm', contents: outputFiles[0].text } } }
  const config = { name: 'agent', compatibilityDate: COMPATIBILITY_DATE, manifest }
  const miniflare = new Miniflare({
    host: '127.0.0.1',
    port: 0,
    cf: false,
    enableDevRegistry: false,
    workers: [{ config }],
  })
  onTestFinished(() => miniflare.dispose())
  expect(await (await fetch(await miniflare.ready)).json()).toEqual([ANSWER, 'cached', 'TIMEOUT', 'streamed'])
})
