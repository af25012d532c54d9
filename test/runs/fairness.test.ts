/** How long a run waits behind others, with the SDK's worker and handler, which go on to a run's next steps unasked. */
import { describe, expect, onTestFinished, test } from 'vitest'
import { workflow } from '../../src/sdk/index.ts'
import { createTestEngine } from '../../src/testing/index.ts'
import { range, SECOND } from '../engine/nodes.ts'
import { engineWithHost } from '../push/engine.ts'
import { inTurn } from './engine.ts'

const BODY_MS = SECOND

/** Each body takes `BODY_MS` and notes its run's input. */
function workflowsOf(began, sleep) {
  const body = (ctx, input) => {
    began.push(input)
    return sleep(ctx)
  }
  const chain = (id, steps) => range(steps).reduce((flow, n) => flow.step(`s${n}`, body), workflow({ id }))
  const wide = workflow({ id: 'wide' }).foreach('f', { over: 'input' }, (each) => each.step('s', body))
  return [chain('one', 1), chain('login', 1), chain('long', 20), wide]
}

const PLACES = {
  async 'a worker'(slots) {
    const began = []
    const workflows = workflowsOf(began, (ctx) => engine.sleep(ctx, BODY_MS))
    const engine = await createTestEngine({ workflows, worker: { concurrency: slots } })
    onTestFinished(() => engine.stop())
    const start = (definitionId, input, { fairness_key: fairnessKey, priority } = {}) =>
      engine.client.runs.start({ definitionId, input, fairnessKey, priority })
    return { began, start, advance: (ms) => engine.advance(ms) }
  },
  async 'an endpoint'(slots) {
    const began = []
    const engine = engineWithHost()
    const workflows = workflowsOf(began, () => engine.call(BODY_MS))
    await engine.push(workflows, {}, { max_concurrency: slots })
    return { began, start: engine.start, advance: engine.advance }
  },
}

describe.each(Object.keys(PLACES))('on %s', (place) => {
  describe.each([1, 4])('with %i slots', (slots) => {
    test.each([
      ['short runs of another definition', 'one', 30, 'login', {}],
      ['long runs of another definition', 'long', 30, 'login', {}],
      ['a wide run of another definition', 'wide', 1, 'login', {}],
      ['short runs of another fairness key', 'one', 30, 'one', { fairness_key: 'small' }],
      ['long runs of another fairness key', 'long', 30, 'long', { fairness_key: 'small' }],
      ['long runs of a lower priority', 'long', 30, 'long', { fairness_key: 'big', priority: 1 }],
    ])('a run begins within two body lengths behind %s', async (_name, bulk, count, own, fields) => {
      const { began, start, advance } = await PLACES[place](slots)
      await inTurn(range(count), () => start(bulk, bulk === 'wide' ? range(400) : 0, { fairness_key: 'big' }))
      await advance(2.1 * BODY_MS)
      await start(own, 'small', fields)
      await advance(2 * BODY_MS)
      expect(began).toContain('small')
    })
  })

  test('a run of a higher priority keeps its slot from step to step', async () => {
    const { began, start, advance } = await PLACES[place](1)
    await start('long', 'high', { priority: 1 })
    await inTurn(range(3), () => start('login', 'low'))
    await advance(24 * BODY_MS)
    expect(began).toEqual([...range(20).map(() => 'high'), 'low', 'low', 'low'])
  })
})

test('an endpoint takes the highest priority first, over several Queues', async () => {
  const began = []
  const engine = engineWithHost({ STEPWARD_SHARDS: '4' })
  await engine.push(
    workflowsOf(began, () => engine.call(BODY_MS)),
    {},
    { max_concurrency: 1 },
  )
  const priorityOf = (n) => (n % 40 === 0 ? n / 40 : 0)
  await inTurn(range(440), (n) => engine.start('one', priorityOf(n), { priority: priorityOf(n) }))
  await engine.advance(11.5 * BODY_MS)
  expect(began.slice(1, 12)).toEqual(range(11).reverse())
})
