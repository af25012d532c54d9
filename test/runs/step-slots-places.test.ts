import { describe, expect, test } from 'vitest'
import { workflow } from '../../src/sdk/index.ts'
import { PLACES } from '../code-steps/places.ts'
import { MINUTE, range } from '../engine/nodes.ts'
import { inTurn, lost } from './engine.ts'

describe.each(PLACES)('in $place', ({ open, place }) => {
  async function fanOut(options, width) {
    const seen = { running: 0, most: 0, began: [] }
    const work = async () => {
      seen.began.push(engine.now())
      seen.most = Math.max(seen.most, ++seen.running)
      await engine.world.clock.sleep(1_000)
      seen.running--
    }
    const flow = workflow({ id: 'flow' }).foreach('each', { over: 'input' }, (item) => item.step('a', work, options))
    const engine = await open([flow], 32)
    const ids = await inTurn(range(2), () => engine.start('flow', range(width)))
    await engine.advance(MINUTE)
    expect(await engine.statuses(ids)).toEqual(['succeeded', 'succeeded'])
    return seen
  }

  // More than the Run object runs itself, so Runners take part.
  test('the limit is reached and never passed, and no slot lies idle', async () => {
    const { most, began } = await fanOut({ concurrency: { key: 'db', max: 15 } }, 30)
    expect([most, began.length]).toEqual([15, 60])
    expect(began.at(-1) - began[0], place).toBeLessThan(5_000)
  })

  test('it holds together with a rate', async () => {
    const rate = { key: 'api', max: 3, perMs: 4_000 }
    const { most, began } = await fanOut({ concurrency: { key: 'db', max: 2 }, rate }, 5)
    expect(most).toBe(2)
    for (const [index, at] of began.slice(3).entries()) expect(at - began[index]).toBeGreaterThanOrEqual(4_000)
  })

  test('steps that held their slots for long without a lease still run', async () => {
    const limits = { concurrency: { key: 'db', max: 1 }, rate: { key: 'api', max: 10, perMs: 1_000 } }
    const engine = await open([workflow({ id: 'flow' }).step('a', () => 1, limits)])
    const mend = engine.intercept('Gate.permit', lost)
    const ids = await inTurn(range(2), () => engine.start('flow'))
    await engine.advance(70_000)
    mend()
    await engine.advance(2 * MINUTE)
    expect(await engine.statuses(ids)).toEqual(['succeeded', 'succeeded'])
  })

  test('a body that waits for a child lets that have its slot', async () => {
    const options = { concurrency: { key: 'db', max: 1 } }
    const inner = workflow({ id: 'inner' }).step('a', () => 1, options)
    const outer = workflow({ id: 'flow' }).step('b', (ctx) => ctx.subworkflow('c', { definition: inner }), options)
    const engine = await open([inner, outer])
    expect((await engine.runFor(MINUTE)).status).toBe('succeeded')
  })

  test('a child from code that needs the slot of its run ends with a deadlock', async () => {
    const flow = workflow({ id: 'flow', limits: { concurrency: { max: 1 } } }).step('a', (ctx) =>
      ctx.subworkflow('c', { definition: 'flow' }),
    )
    const engine = await open([flow])
    expect(await engine.runFor(MINUTE)).toMatchObject({ status: 'failed', error: expect.stringContaining('deadlock') })
  })
})
