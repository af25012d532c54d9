import { Client } from 'stepward'
import { expect, onTestFinished, test } from 'vitest'
import { answerByRule } from '../../examples/service-agent/offline-model.ts'
import { startTestEngine } from '../support/engine.ts'
import { spawnTree } from '../support/process-tree.ts'
import { startModelServer } from './model-server.ts'
import { CALL_USD } from './support.ts'

/** Kills the worker when it asks for a third answer, which it never gets, and lets another finish the run. */
async function crashAfterSecondCall(definitionId, input, answer) {
  // An engine each: a worker killed by an earlier test leaves an open claim, which would be handed this run's step.
  const engine = await startTestEngine()
  onTestFinished(() => engine.stop())
  const client = new Client({ url: engine.url, key: engine.key })
  const thirdCall = Promise.withResolvers()
  const server = await startModelServer((prompt, reply) => {
    const count = server.requests.length
    return count === 3 ? thirdCall.resolve() : reply.finish(answer(prompt, count))
  })
  onTestFinished(server.stop)
  const spawnWorker = (leaseMs) => {
    const env = { ...process.env, STEPWARD_URL: engine.url, STEPWARD_KEY: engine.key }
    const worker = spawnTree(process.execPath, [`${import.meta.dirname}/doomed-worker.ts`, server.url, `${leaseMs}`], {
      env,
    })
    onTestFinished(() => worker.kill())
    return worker
  }

  const first = spawnWorker(1_000)
  await expect.poll(() => client.definitions.get(definitionId), { timeout: 30_000 }).toBeDefined()
  const { run_id } = await client.runs.start({ definitionId, input })
  await thirdCall.promise
  await first.kill('SIGKILL')
  spawnWorker(30_000)
  const run = await client.runs.wait(run_id)
  const { spans } = await engine.api.get(`/runs/${run_id}/trace`)
  const pathOf = (span) =>
    span.kind === 'agent'
      ? span.name
      : `${pathOf(spans.find((parent) => parent.span_id === span.parent_span_id))} > ${span.name}`
  const paths = (kind) =>
    spans
      .filter((span) => span.kind === kind && span.status === 'ok')
      .map(pathOf)
      .sort()
  return { run, prompts: server.prompts(), paths }
}

test('a killed worker leaves the graph at the node that had not finished, with each call made and charged once', async () => {
  const { run, prompts, paths } = await crashAfterSecondCall(
    'service_desk',
    { question: 'Is search up?' },
    answerByRule,
  )
  expect(run).toMatchObject({ status: 'succeeded', output: 'Right now search is healthy. Thank you for asking.' })
  expect(prompts.map((prompt) => prompt.slice(0, 8))).toEqual(['Is searc', 'Question', 'Add a si', 'Add a si'])
  expect(run.cost_usd).toBeCloseTo(3 * CALL_USD, 9)
  expect(paths('node')).toEqual(['answer', 'look_up', 'sign_off', 'understand'].map((node) => `reply > ${node}`))
  expect(paths('model')).toEqual(['answer', 'sign_off', 'understand'].map((node) => `reply > ${node} > default`))
  expect(paths('tool')).toEqual(['reply > look_up > service_status'])
})

test('a worker killed in the middle of a node leaves the answers it had, and its budget', async () => {
  const { run, prompts, paths } = await crashAfterSecondCall('one_node', {}, (prompt, count) => `${prompt} ${count}`)
  expect(run.output).toEqual({
    answers: ['same 1', 'same 2', 'third 4'],
    budget: { calls: 3, maxCalls: 3, remaining: 0 },
    usage: { calls: 3, inputTokens: 3 * 812, outputTokens: 3 * 37 },
  })
  expect(prompts).toEqual(['same', 'same', 'third', 'third'])
  expect(run.cost_usd).toBeCloseTo(3 * CALL_USD, 9)
  expect(paths('model')).toEqual(Array(3).fill('reply > chat > default'))
})
