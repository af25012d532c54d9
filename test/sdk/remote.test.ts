import { Worker, workflow } from 'stepward'
import { expect, onTestFinished, test } from 'vitest'
import { eventually, serve, useEngine } from './harness.ts'

const connect = useEngine()

const review = workflow({ id: 'review' })
  .step('clean', (_ctx, text) => text.trim())
  .remote('score', { pool: 'models', input: '${steps.clean.output}' })
  .output('${steps.score.output}')
const score = (_ctx, text) => text.length

function start(worker) {
  const serving = worker.serve()
  onTestFinished(() => worker.stop().then(() => serving))
}

test.each([
  ['its id', 'review'],
  ['its object', review],
])('a remote step waits for a service that knows the workflow by %s, and nobody else leases it', async (_, known) => {
  const { client, project } = connect()
  await serve(client, review, { id: 'shop' })
  const { run_id } = await client.runs.start(review, ' tea ')
  await eventually(async () => expect((await client.runs.get(run_id)).run.waiting_on).toMatchObject({ pool: 'models' }))

  const service = connect({ project })
  start(new Worker(service.client, { id: 'scorer', pools: ['models'] }).implement(known, 'score', score))
  expect((await client.runs.wait(run_id)).output).toBe(3)
  const leases = []
  for await (const { kind, payload } of client.runs.watch(run_id)) {
    if (kind === 'step_leased') leases.push(`${payload.step_key} by ${payload.worker_id}`)
  }
  expect(leases).toEqual(['clean by shop', 'score by scorer'])
  expect(service.calls.map(({ path }) => path)).not.toContain('/workers/register')
})

test('a service may start before the workflow is published', async () => {
  const { client } = connect()
  start(new Worker(client, { pools: ['models'] }).implement('review', 'score', score))
  await serve(client, review)
  expect((await client.runs.startAndWait(review, 'tea')).output).toBe(3)
})

test('one worker can hold both halves', async () => {
  const { client } = connect()
  start(new Worker(client, { pools: ['default', 'models'] }).register(review).implement(review, 'score', score))
  expect((await client.runs.startAndWait(review, 'tea')).output).toBe(3)
})

test.each([
  ['the pool "models", but has no body for its step "score"', ['default', 'models'], (w) => w.register(review)],
  [
    'the pool "default", but has no body for its step "clean"',
    ['default', 'models'],
    (w) => w.implement(review, 'score', score),
  ],
  ['is in the pool "models". Add that', ['model'], (w) => w.implement(review, 'score', score)],
  ["name its pool in the worker's pools", undefined, (w) => w.implement('review', 'score', score)],
  ['"review" has no remote step "clean"', ['default'], (w) => w.implement(review, 'clean', score)],
])('refuses before it asks for any work: %s', async (message, pools, setUp) => {
  const { client, calls } = connect()
  await expect(async () => setUp(new Worker(client, { pools })).serve()).rejects.toThrow(message)
  expect(calls).toEqual([])
})
