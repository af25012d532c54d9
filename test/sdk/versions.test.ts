import { workflow } from 'stepward'
import { expect, test, vi } from 'vitest'
import { eventually, serve, useEngine } from './harness.ts'

const connect = useEngine()

/** Answers with the version of its code, the version of the run, and its input. */
const release = (version, options = {}) =>
  workflow({ id: 'pay', version })
    .step('charge', (ctx, input) => [version, ctx.version, input], { input: '${input.dollars}', ...options })
    .output('${steps.charge.output}')

const IN_CENTS = { input: '${input.cents}' }
const AMOUNT = { dollars: 5, cents: 500 }

/** A `fetch` that changes the engine's answers from one route. */
const editing = (path, edit) => async (url, init) => {
  const response = await fetch(url, init)
  if (!url.endsWith(path)) return response
  const answer = await response.json()
  edit(answer)
  return Response.json(answer)
}

test('two versions in one worker each run their own code, and a report names only its own definitions', async () => {
  const { client, calls, reports } = connect()
  const versions = [release(1), release(2, IN_CENTS)]
  await serve(client, [...versions, workflow({ id: 'other' }).step('a', () => 0)])
  expect((await client.runs.startAndWait(versions[0], AMOUNT)).output).toEqual([1, 1, 5])
  expect((await client.runs.startAndWait(versions[1], AMOUNT)).output).toEqual([2, 2, 500])
  expect(calls.find(({ path }) => path === '/steps/claim').body.versions).toEqual({ pay: [1, 2], other: [1] })
  expect(reports().map(({ versions }) => versions)).toEqual([{ pay: [1, 2] }, { pay: [1, 2] }])
})

test('old code leaves a newer version to the worker that has it', async () => {
  const { client, project } = connect()
  await serve(client, release(1))
  const { run_id } = await client.runs.start(release(2, IN_CENTS), AMOUNT)
  expect((await client.runs.startAndWait(release(1), AMOUNT)).output).toEqual([1, 1, 5])
  await serve(connect({ project }).client, release(2, IN_CENTS))
  expect((await client.runs.wait(run_id)).output).toEqual([2, 2, 500])
})

test.each([
  ['the same input template', {}],
  ['acceptsOlderInput', { ...IN_CENTS, acceptsOlderInput: true }],
])("new code serves an older version's step with %s", async (_name, options) => {
  const { client } = connect()
  const { run_id } = await client.runs.start(release(1), AMOUNT)
  await serve(client, release(2, options))
  expect((await client.runs.wait(run_id, { timeoutMs: 15_000 })).output).toEqual([2, 1, 5])
})

test.each([
  { code_version: 2, item: { type: 'complete', output: [2, 1, 5] } },
  { code_version: 3, item: { type: 'fail', error: { class: 'unservable' } } },
])('a lease for the code of version $code_version runs that code or none', async ({ code_version, item }) => {
  const { client, reports } = connect({
    fetch: editing('/steps/claim', ({ leases }) => {
      for (const lease of leases) lease.code_version = code_version
    }),
  })
  await serve(client, [release(1), release(2)])
  await client.runs.start(release(1), AMOUNT)
  await eventually(() => expect(reports()[0].items).toMatchObject([item]))
})

test('runs that the new code cannot serve go to onError', async () => {
  const { client } = connect({
    fetch: editing('/workers/register', ({ registered }) => {
      registered[0].stranded = [{ message: 'version 1 needs its own code' }]
    }),
  })
  const onError = vi.fn()
  await serve(client, release(2), { onError })
  expect(onError.mock.calls).toEqual([[new Error('version 1 needs its own code')]])
})

test('a start that is repeated after a deploy gives the first run', async () => {
  const { client } = connect()
  const { runs } = client
  const [before, after] = [release(1), release(2, IN_CENTS)]
  const once = { idempotencyKey: 'order-1' }
  await serve(client, before)
  const first = { run_id: (await runs.start(before, AMOUNT, once)).run_id, definition_version: 1 }

  expect(await runs.start(after, AMOUNT, once)).toMatchObject(first)
  expect(await runs.startAndWait(after, AMOUNT, once)).toMatchObject({ ...first, output: [1, 1, 5] })
  const byId = { definitionId: 'pay', input: AMOUNT, ...once }
  expect((await runs.startBatch([byId])).runs).toMatchObject([first])
  await expect(runs.start(after, { dollars: 6 }, once)).rejects.toThrow('with another input')
  await expect(runs.start({ ...byId, version: 2 })).rejects.toThrow('with another version')
})
