import { expect, test } from 'vitest'
import { RetryableError, StepFailure, workflow } from '../../src/sdk/index.ts'
import { SECOND } from '../engine/nodes.ts'
import { refusal } from '../runs/driver.ts'
import { doubled, replyLost } from '../runs/engine.ts'
import { agent, inWorker, polled } from './places.ts'

/** Steps that note their idempotency key, and fail while they are in `broken`. */
function stepsWith(...names) {
  const [ran, broken] = [[], new Set(names)]
  const step = (ctx, name, options = {}) => {
    const work = ({ idempotencyKey }) => {
      ran.push(idempotencyKey)
      if (broken.has(name)) throw new StepFailure('down', { inDoubt: options.effect === 'at_most_once' })
      return name
    }
    return ctx.step(name, work, options)
  }
  return { ran, broken, step }
}

test('a retry of the run keeps finished steps and failures that the body went past, also through a second retry', async () => {
  const { ran, broken, step } = stepsWith('optional', 'b', 'c')
  const engine = await inWorker([
    agent(async (ctx) => [
      await step(ctx, 'a'),
      await step(ctx, 'optional').catch(() => 'went without'),
      await step(ctx, 'b'),
      await step(ctx, 'c'),
    ]),
  ])
  const { run_id: first } = await engine.runFor(SECOND)
  for (const name of ['optional', 'b']) broken.delete(name)
  const second = await engine.retry(first)
  broken.clear()
  const third = await engine.retry(second)
  expect((await engine.run(third)).output).toEqual(['a', 'went without', 'b', 'c'])
  expect(ran).toEqual(['a', 'optional', 'b', 'b', 'c', 'c'].map((name) => `${first}:chat/${name}`))
  expect((await engine.detail(third)).attempts.filter(({ kept }) => kept).map(({ step_key }) => step_key)).toEqual([
    'chat/a',
    'chat/optional',
    'chat/b',
  ])
})

test('another attempt of the body keeps them too', async () => {
  const { ran, step } = stepsWith()
  const body = async (ctx) => {
    await step(ctx, 'a')
    if (ctx.attempt === 0) throw new RetryableError('again')
  }
  const engine = await inWorker([agent(body, { retry: { maxAttempts: 2 } })])
  expect([(await engine.runFor(5 * SECOND)).status, ran.length]).toEqual(['succeeded', 1])
})

test('an at_most_once step in doubt needs force or its output', async () => {
  const { ran, step } = stepsWith('pay')
  const engine = await inWorker([agent((ctx) => step(ctx, 'pay', { effect: 'at_most_once' }))])
  const { run_id: id } = await engine.runFor(SECOND)
  expect(await refusal(engine.retry(id))).toMatchObject({ http: 409, message: expect.stringContaining('chat/pay') })
  const settled = await engine.retry(id, { outputs: { 'chat/pay': 'paid by hand' } })
  expect([(await engine.run(settled)).output, ran.length]).toEqual(['paid by hand', 1])
})

test('a body that runs again under a new key keeps nothing, and its at_most_once steps need force', async () => {
  const { ran, broken, step } = stepsWith('later')
  const flow = workflow({ id: 'flow' })
    .agent('chat', (ctx) => step(ctx, 'pay', { effect: 'at_most_once' }))
    .agent('next', (ctx) => step(ctx, 'later'))
  const engine = await inWorker([flow])
  const { run_id: first } = await engine.runFor(SECOND)
  const second = await engine.retry(first)
  broken.clear()
  expect((await refusal(engine.retry(second, { from_step: 'chat' }))).message).toContain('chat/pay')
  const third = await engine.retry(second, { from_step: 'chat', force: true })
  expect(ran.filter((key) => key.endsWith('pay'))).toEqual([`${first}:chat/pay`, `${third}:chat/pay`])
})

test('a child that failed is retried, and keeps its own finished steps', async () => {
  const { ran, broken, step } = stepsWith('b')
  const child = workflow({ id: 'child' }).agent('work', async (ctx) => [await step(ctx, 'a'), await step(ctx, 'b')])
  const engine = await inWorker([agent((ctx) => ctx.subworkflow('c', { definition: child })), child])
  const { run_id: id } = await engine.runFor(SECOND)
  broken.clear()
  expect((await engine.run(await engine.retry(id))).status).toBe('succeeded')
  expect(ran.map((key) => key.at(-1))).toEqual(['a', 'b', 'b'])
})

test('a kept step shows its effect, and a kept child no input, since the retry does not have it', async () => {
  const { step } = stepsWith('last')
  const child = workflow({ id: 'child' }).agent('work', () => 'done')
  const body = async (ctx) => {
    await step(ctx, 'pay', { effect: 'at_most_once' })
    await ctx.subworkflow('c', { definition: child, input: 'given' })
    await step(ctx, 'last')
  }
  const engine = await inWorker([agent(body), child])
  const { run_id: id } = await engine.runFor(SECOND)
  const kept = (await engine.detail(await engine.retry(id))).attempts.filter(({ kept }) => kept)
  expect(kept.map(({ step_key, effect, input }) => [step_key, effect, input])).toEqual([
    ['chat/pay', 'at_most_once', undefined],
    ['chat/c', 'at_least_once', undefined],
  ])
})

test.each([
  { name: 'doubled', fault: doubled },
  { name: 'answered only the second time', fault: (deliver, turn) => (turn % 2 ? deliver() : replyLost(deliver)) },
])('reports that are $name run no step twice', async ({ fault }) => {
  const { ran, step } = stepsWith('flaky')
  const engine = await polled([
    agent(async (ctx) => {
      await step(ctx, 'a')
      await step(ctx, 'once', { effect: 'at_most_once' })
      await ctx.sleep('z', { ms: 10 * SECOND })
      return step(ctx, 'flaky').catch(() => 'caught')
    }),
  ])
  let turn = 0
  engine.intercept('Run.exchange', (deliver, { message }) =>
    message.includes('"items"') ? fault(deliver, turn++) : deliver(),
  )
  expect([(await engine.runFor(60 * SECOND)).output, ran.length]).toEqual(['caught', 3])
})

test('an event that is delivered again after its wait has ended is still taken once', async () => {
  const engine = await inWorker([agent((ctx) => ctx.waitFor('w', { event: 'go', key: 'k', timeoutMs: 1e6 }))])
  const { run_id: id } = await engine.runFor(5 * SECOND)
  engine.intercept('Run.deliver', doubled)
  expect((await engine.publish({ payload: 1 })).outcome).toBe('delivered')
  expect([(await engine.run(id)).output, (await engine.runFor(5 * SECOND)).status]).toEqual([1, 'running'])
})

test('a failure that the body threw after further steps runs again only with force, which keeps those steps', async () => {
  const { ran, broken, step } = stepsWith('optional', 'charge')
  const engine = await inWorker([
    agent(async (ctx) => {
      await step(ctx, 'optional').catch(() => {})
      try {
        return await step(ctx, 'charge')
      } finally {
        await step(ctx, 'unlock')
      }
    }),
  ])
  const { run_id: id } = await engine.runFor(SECOND)
  broken.clear()
  expect(await refusal(engine.retry(id))).toMatchObject({ http: 409, step_keys: ['chat/charge'] })
  expect((await engine.run(await engine.retry(id, { force: true }))).output).toBe('charge')
  expect(ran).toEqual(['optional', 'charge', 'unlock', 'charge'].map((name) => `${id}:chat/${name}`))
})

test("a step that saves a checkpoint through its body's context reads it there on its next attempt", async () => {
  const body = async (ctx) => {
    const work = async () =>
      ctx.checkpoint ?? ctx.saveCheckpoint('half').then(() => Promise.reject(new RetryableError('again')))
    return [await ctx.step('a', work, { retry: { maxAttempts: 2, initialMs: 5 * SECOND } }), ctx.checkpoint ?? 'none']
  }
  const engine = await inWorker([agent(body)])
  expect((await engine.runFor(20 * SECOND)).output).toEqual(['half', 'none'])
})
