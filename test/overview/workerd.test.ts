import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { readFileSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest'
import { parse, stringify } from 'yaml'
import { makeProject } from '../cli/project.ts'
import { range, task } from '../engine/nodes.ts'
import { driverOver } from '../runs/driver.ts'
import { runCommand } from '../support/command.ts'
import { startTestEngine } from '../support/engine.ts'
import { makeTempDir, removeDir } from '../support/files.ts'
import { apiAt } from '../support/http.ts'
import { listenOnLoopback } from '../support/loopback.ts'
import { PROMETHEUS } from '../support/prometheus.ts'

const PATIENCE = { timeout: 40_000, interval: 200 }
/** All that a label's value has to escape, as far as a name may have it. */
const PROJECT = 'a "b" \\n {c}'
const DOCS = readFileSync(new URL('../../docs/monitoring.md', import.meta.url), 'utf8')
const sample = (language) => DOCS.split(`\`\`\`${language}\n`)[1].split('```')[0]

const engine = await startTestEngine()
afterAll(() => engine.stop())
const keyFor = async (scopes) => (await engine.api.post('/keys', { project: PROJECT, scopes })).key
const api = apiAt(engine.url, await keyFor(['read', 'write', 'execute', 'worker']))
const driver = driverOver(api.request)
const readKey = await keyFor(['read'])

beforeAll(async () => {
  await driver.define('pay', [task('charge', { input: '${input}' })])
  await driver.define('render', [task('draw', { pool: 'gpu' })])
  for (const n of range(5)) await driver.start('pay', n)
  await driver.start('render')
  const error = { class: 'fatal', message: 'declined \u001b[2J' }
  await driver.serve(({ input }) => (input < 2 ? { error } : { usage: { cost_usd: 0.25 } }))
  const counted = { running: 1, succeeded: 3, failed: 2 }
  await vi.waitFor(async () => expect((await api.get('/overview')).total.runs).toMatchObject(counted), PATIENCE)
})

test('stepward overview prints the counts and what needs attention', async () => {
  const { env, succeed, json } = await makeProject()
  Object.assign(env, { STEPWARD_URL: engine.url, STEPWARD_KEY: readKey })
  const printed = await succeed('overview --since 1h')
  expect(printed).toMatch(/^pay +0 +0 +3 +2 +0 .* \$0\.75$/m)
  expect(printed).toMatch(/^pay: 2 x .*declined \\u001b\[2J/m)
  expect(printed).toMatch(/^render: 1 run without a worker in the pool gpu/m)
  expect((await json('overview --definition pay')).definitions).toMatchObject([{ definition_id: 'pay' }])
})

describe.skipIf(!PROMETHEUS)('Prometheus', () => {
  test("finds no fault in the metrics' names and format", async () => {
    const input = await api.get('/metrics')
    const checked = await runCommand(join(dirname(PROMETHEUS), 'promtool'), ['check', 'metrics'], { input })
    expect(checked).toEqual({ code: 0, stdout: '', stderr: '' })
  })

  test('scrapes them with the configuration in the docs', async () => {
    const folder = makeTempDir()
    const [job] = parse(sample('yaml')).scrape_configs
    Object.assign(job, {
      scheme: 'http',
      scrape_interval: '1s',
      static_configs: [{ targets: [new URL(engine.url).host] }],
    })
    job.authorization.credentials_file = 'key'
    writeFileSync(join(folder, 'key'), readKey)
    writeFileSync(join(folder, 'prometheus.yml'), stringify({ scrape_configs: [job] }))
    const { url, close } = await listenOnLoopback(() => null)
    close()
    const flags = [
      '--config.file=prometheus.yml',
      '--storage.tsdb.path=data',
      `--web.listen-address=${new URL(url).host}`,
    ]
    const prometheus = spawn(PROMETHEUS, flags, { cwd: folder, stdio: 'ignore' })
    const exited = once(prometheus, 'exit')
    onTestFinished(async () => {
      prometheus.kill('SIGKILL')
      await exited
      removeDir(folder)
    })
    const ask = async (query) =>
      (await (await fetch(`${url}/api/v1/query?${new URLSearchParams({ query })}`)).json()).data.result
    const numbers = async (query) => (await ask(query)).map(({ value }) => Number(value[1]))

    await expect.poll(() => numbers('up'), PATIENCE).toEqual([1])
    expect(await ask('stepward_runs_ended_total > 0')).toMatchObject([
      { metric: { project: PROJECT, definition: 'pay', status: 'failed' }, value: [expect.anything(), '2'] },
      { metric: { status: 'succeeded' }, value: [expect.anything(), '3'] },
    ])
    expect(await numbers('stepward_backlog_unserved_runs{pool="gpu"}')).toEqual([1])
    expect(await numbers('sum(stepward_run_cost_usd_total{root="true"})')).toEqual([0.75])
    expect(await numbers('histogram_quantile(0.5, stepward_run_duration_seconds_bucket) > 0')).toHaveLength(1)

    await driver.start('pay', 0)
    await driver.fail(await driver.lease({ wait_ms: 10_000 }))
    await expect.poll(() => numbers(`(${sample('promql')}) > 0`), PATIENCE).toEqual([1])
  })
})
