import { readFile } from 'node:fs/promises'
import { Client, RetryableError, Worker, type Workflow, when, workflow } from 'stepward'
import { createTestEngine } from 'stepward/testing'
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest'
import { startTestEngine } from '../support/engine.ts'

const sent = vi.fn()

const child = workflow<number>({ id: 'double' })
  .step('times_two', (_, n) => n * 2)
  .output('${steps.times_two.output}')

const everything = workflow<{ items: number[]; at: string }>({ id: 'everything' })
  .step('read', async () => JSON.parse(await readFile('package.json', 'utf8')).name)
  .sleep('nap', { ms: 20 })
  .sleepUntil('past', { at: '${input.at}' })
  .parallel('both', (branches) => branches.step('left', () => 'L').agent('right', () => 'R'))
  .foreach('each', { over: 'input.items', concurrency: 2 }, (body) =>
    body.subworkflow('doubled', { definition: child }),
  )
  .loop('count', { maxIterations: 5, onMax: 'fail', until: when('steps.round.output', 'gte', 2) }, (body) =>
    body.step('round', (_, index: number) => index, { input: '${iter.index}' }),
  )
  .output(['${steps.read.output}', '${steps.both.output}', '${steps.each.outputs}', '${steps.count.outputs}'])

const nested = workflow<number[]>({ id: 'nested' })
  .foreach('numbers', { over: 'input', tolerate: { count: 1 } }, (number) =>
    number
      .switch('sign', (cases) =>
        cases
          .fail('negative', { message: '${item} is negative', when: when('item', 'lt', 0) })
          .step('square', (_, n) => n * n),
      )
      .parallel('race', (race) => race.sleep('slow', { ms: 600_000 }).sleep('quick', { ms: '${steps.sign.output}' }), {
        endsWith: ['quick'],
      })
      .output(['${steps.sign.output}', '${steps.race.slow.status}']),
  )
  .output(['${steps.numbers.outputs}', '${steps.numbers.errors[0].message}'])

const flaky = workflow({ id: 'flaky' }).step(
  'call',
  async (ctx) => {
    const before = ctx.checkpoint ?? null
    await ctx.saveCheckpoint(ctx.attempt)
    if (ctx.attempt < 2) throw new RetryableError('busy')
    return before
  },
  { retry: { maxAttempts: 3, initialMs: 5 } },
)

const approval = workflow<{ order: string; patienceEnds: string }>({ id: 'approval' })
  .step('reserve', () => 'seat')
  .compensate('release', (ctx) => void sent(ctx.runId))
  .waitFor('verdict', {
    event: 'approved',
    key: '${input.order}',
    timeoutMs: 600_000,
    timeoutAt: '${input.patienceEnds}',
  })
  .output('${steps.verdict.output}')

const stuck = workflow({ id: 'stuck' }).step(
  'hang',
  (ctx) => new Promise((_, reject) => ctx.signal.addEventListener('abort', () => reject(ctx.signal.reason))),
  { stepTimeoutMs: 50 },
)

const costly = workflow({ id: 'costly', limits: { maxCostUsd: 0.001 } }).agent('think', (ctx) => {
  ctx.setUsage({ model: 'claude-sonnet-4', provider: 'anthropic', inputTokens: 812, outputTokens: 37 })
})

const workflows: Workflow[] = [everything, nested, flaky, approval, stuck, costly]

async function inWorkerd() {
  const engine = await startTestEngine()
  const client = new Client(engine)
  const worker = new Worker(client).register(...workflows)
  await Promise.race([worker.serve(), worker.ready()])
  return { client, stop: () => worker.stop().then(engine.stop) }
}

describe.each([
  { name: 'the test kit', start: () => createTestEngine({ workflows }) },
  { name: 'the engine in workerd', start: inWorkerd },
])('$name', ({ start }) => {
  let engine: Awaited<ReturnType<typeof start>>
  beforeAll(async () => {
    engine = await start()
  })
  afterAll(() => engine.stop())

  async function awaitingApproval(order: string) {
    const { run_id } = await engine.client.runs.start(approval, { order, patienceEnds: '9999-01-01' })
    for await (const { kind } of engine.client.runs.watch(run_id)) if (kind === 'run_waiting') break
    return run_id
  }

  test('runs every kind of node', async () => {
    const { output } = await engine.client.runs.startAndWait(everything, { items: [1, 2, 3], at: '2020-01-01' })
    expect(output).toEqual(['stepward', { left: 'L', right: 'R' }, [2, 4, 6], [0, 1, 2]])
  })

  test('runs nodes inside others', async () => {
    const { output } = await engine.client.runs.startAndWait(nested, [2, -1, 3])
    expect(output).toEqual([[[4, 'skipped'], null, [9, 'skipped']], expect.stringContaining('-1 is negative')])
  })

  test('retries from the last checkpoint', async () => {
    const { run_id } = await engine.client.runs.startAndWait(flaky)
    expect((await engine.client.runs.get(run_id)).attempts).toMatchObject([
      { attempt: 0, status: 'failed', error: { class: 'retryable', message: 'busy' } },
      { attempt: 1, status: 'failed' },
      { attempt: 2, status: 'succeeded', output: 1 },
    ])
  })

  test('gives an event to the wait, once', async () => {
    const runId = await awaitingApproval('o-1')
    const event = { event: 'approved', key: 'o-1', payload: 'yes', eventId: 'e-1' }
    await engine.client.events.publish(event)
    expect(await engine.client.runs.wait(runId)).toMatchObject({ status: 'succeeded', output: 'yes' })
    expect(await engine.client.events.publish(event)).toMatchObject({ outcome: 'duplicate' })
  })

  test('compensates after a cancel', async () => {
    const runId = await awaitingApproval('o-2')
    await engine.client.runs.cancel(runId)
    expect(await engine.client.runs.wait(runId)).toMatchObject({ status: 'cancelled' })
    expect(sent.mock.calls.filter(([id]) => id === runId)).toHaveLength(1)
  })

  test('retries a run whose wait timed out', async () => {
    const { runs, events } = engine.client
    const failed = await runs.wait((await runs.start(approval, { order: 'o-3', patienceEnds: '2020-01-01' })).run_id)
    expect(failed).toMatchObject({ status: 'failed', error_code: 'wait_timed_out' })
    expect(await events.publish({ event: 'approved', key: 'o-3' })).toMatchObject({ outcome: 'parked' })
    expect(await runs.retry(failed.run_id)).toMatchObject({ retry_of: failed.run_id })
  })

  test('times out a body that hangs', async () => {
    const { run_id } = await engine.client.runs.start(stuck)
    expect(await engine.client.runs.wait(run_id)).toMatchObject({ status: 'failed' })
    expect((await engine.client.runs.get(run_id)).attempts).toMatchObject([{ status: 'timed_out' }])
  })

  test('prices usage against a ceiling', async () => {
    const { run_id } = await engine.client.runs.start(costly)
    expect(await engine.client.runs.wait(run_id)).toMatchObject({ error_code: 'max_cost_usd', cost_usd: 0.002991 })
  })

  test('refuses a start of an unknown definition', async () => {
    await expect(engine.client.runs.start({ definitionId: 'nothing' })).rejects.toMatchObject({ status: 404 })
  })
})
