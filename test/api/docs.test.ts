import { execFile } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { promisify } from 'node:util'
import { afterAll, expect, test } from 'vitest'
import { startTestEngine } from '../support/engine.ts'
import { echo } from './fixtures.ts'

const engine = await startTestEngine()
afterAll(() => engine.stop())

/** Runs a page's shell samples as one script, and gives each request's status. */
async function statusesOfSamples(page, variables = {}) {
  const text = readFileSync(new URL(`../../docs/${page}`, import.meta.url), 'utf8')
  const samples = [...text.matchAll(/```sh\n(.*?)```/gs)].map(([, sample]) => sample)
  const script = ['set -e', `curl() { command curl -s -o /dev/null -w '%{http_code}\\n' "$@"; }`, ...samples].join('\n')
  const env = { PATH: process.env.PATH, STEPWARD_URL: engine.url, STEPWARD_KEY: engine.key, ...variables }
  const { stdout } = await promisify(execFile)('bash', ['-c', script], { env })
  return new Set(stdout.trim().split('\n'))
}

test('the samples in api.md work', async () => {
  await engine.api.post('/definitions', echo('support_ticket'))
  const { run_id } = await engine.api.post('/runs', { definition_id: 'support_ticket' })
  expect(await statusesOfSamples('api.md', { RUN_ID: run_id })).toEqual(new Set(['200']))
})

test('the samples in operations.md work', async () => {
  await engine.api.post('/definitions', echo('build'))
  expect(await statusesOfSamples('operations.md')).toEqual(new Set(['200']))
})
