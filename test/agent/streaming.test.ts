import { defineTransport, ModelError } from 'stepward/agent'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { crashOnce, finishInKit, graphOf, startInKit } from './in-kit.ts'
import { answering, ask, codeOf, failingOnce, last, never, through } from './support.ts'

const BREAK = Symbol('the connection breaks')
const stream = true
const answer = (context) => ask(context)
const asks = (id, target) => through(id, target, (context) => ask(context))

/** Each call gets the next list of pieces. A promise among them is awaited. */
const scripted = (...calls) => ({
  async *stream() {
    for (const piece of calls.shift()) {
      if (piece === BREAK) throw new ModelError('MODEL_INTERRUPTED', 'cut off', { text: '' })
      if (typeof piece === 'string') yield piece
      else await piece
    }
  },
})

test('a reader gets the first words while the model is still writing', async () => {
  const read = Promise.withResolvers()
  const model = { provider: scripted(['Hello', read.promise, ', world']) }
  const { engine, run_id } = await startInKit(graphOf([last('only', answer)], { model }).asStep({ stream }))
  const chunks = []
  for await (const { chunk } of engine.client.runs.stream(run_id)) read.resolve(chunks.push(chunk))
  expect(chunks).toEqual(['Hello', ', world'])
})

test.each([
  ['a retry', undefined],
  ['a crash', crashOnce],
])('after %s in mid-answer, the text of every node is there once and whole', async (_, prepare) => {
  const provider = scripted(['One', '. '], ['Two', '. '], ['Half', BREAK], ['Three', '.'])
  const nodes = [
    asks('first', 'second'),
    last('second', async (context) => (await ask(context)) + (await ask(context))),
  ]
  const { output, chunks } = await finishInKit(graphOf(nodes, { model: { provider } }).asStep({ stream }), prepare)
  expect([output, chunks.join('')]).toEqual(['Two. Three.', 'One. Two. Three.'])
})

test('graphs that had finished write their text again, however long', async () => {
  const long = '😀'.repeat(300_000)
  const agent = graphOf([last('only', async (context) => (await ask(context)).length)], {
    model: { provider: scripted([long], ['end']) },
  })
  const fail = failingOnce()
  const { chunks } = await finishInKit(async (step) => {
    for (const part of [1, 2]) await agent.run({ part }, { step, stream })
    fail()
  })
  expect(chunks.every((chunk) => chunk.isWellFormed())).toBe(true)
  expect(chunks.join('') === `${long}end`).toBe(true)
})

test('answers that come at once do not mix, and one that is left unfinished holds up none', async () => {
  const provider = scripted(['a1 ', never()], ['b1 ', 'b2 '], ['c1 ', BREAK], ['d1 ', 'd2'])
  const node = last('only', (context) => {
    const [, ...awaited] = [1, 2, 3, 4].map(() => codeOf(ask(context)))
    return Promise.all(awaited)
  })
  const { chunks } = await finishInKit(graphOf([node], { model: { provider } }).asStep({ stream }))
  expect(chunks.join('')).toBe('a1 b1 b2 d1 d2')
})

test.each([
  ['nothing by default', undefined, []],
  ['no structured answer', true, ['o', 'k']],
  ['what a function makes', ({ nodeId, text, transportId }) => transportId && { [nodeId]: text }, [{ count: '12' }]],
])('a graph writes %s', async (_, option, expected) => {
  const transport = defineTransport({ id: 'number', schema: z.number() })
  const fail = failingOnce()
  const nodes = [
    through('count', 'say', (context) => ask(context, { transport })),
    last('say', (context) => fail() ?? ask(context)),
  ]
  const model = { provider: answering('12', 'ok'), transports: [transport] }
  expect((await finishInKit(graphOf(nodes, { model }).asStep({ stream: option }))).chunks).toEqual(expected)
})

test('a graph in a step from code is voided and written again by itself, and not at all in a later pass', async () => {
  const provider = scripted(['One. '], ['Half', BREAK], ['Two.'])
  const agent = graphOf([asks('first', 'second'), last('second', answer)], { model: { provider } })
  const { chunks } = await finishInKit(async (ctx) => {
    ctx.stream.write('[')
    await ctx.step('graph', (step) => agent.run({}, { step, stream }), { retry: { maxAttempts: 2 } })
    await ctx.sleep('rest', { ms: 60_000 })
    ctx.stream.write(']')
  })
  expect(chunks.join('')).toBe('[One. Two.]')
})

test.each(['before', 'after'])('a graph that streams beside a step from code %s it is refused', async (when) => {
  const agent = graphOf([last('only', answer)], { model: { provider: answering('ok') } })
  const run = await finishInKit(async (ctx) => {
    if (when === 'before') await ctx.step('other', () => 1)
    await agent.run({}, { step: ctx, stream })
    await ctx.sleep('rest', { ms: 1 })
  })
  expect(run).toMatchObject({ status: 'failed', error: expect.stringContaining('Run it inside one') })
})

test('stream is refused without a step, or if it is no boolean or function', async () => {
  const agent = graphOf([last('only', () => 1)])
  await expect(agent.run({}, { stream })).rejects.toThrow('stream needs a step')
  await expect(agent.run({}, { stream: 'text' })).rejects.toThrow('must be a boolean or a function')
})
