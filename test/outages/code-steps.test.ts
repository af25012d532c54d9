import { describe, expect, test } from 'vitest'
import { workflow } from '../../src/sdk/index.ts'
import { answerSwallowed, engineWithProxy, MINUTE_MS, refused } from './engine.ts'

describe('when another worker takes over a body during an outage', () => {
  async function takeOver({ stepMs, isLeaseLost = false }) {
    const engine = engineWithProxy()
    const [passes, payments] = [[], []]
    const order = workflow({ id: 'order' })
      .step('body', async (ctx) => {
        passes.push(ctx.signal)
        const pay = async (step) => {
          payments.push(step.signal)
          for (const part of [1, 2]) await ctx.env.sleep(stepMs / 2).then(() => step.saveCheckpoint(part))
          return 'paid'
        }
        return ctx.step('pay', pay, { effect: 'at_most_once' })
      })
      .output('${steps.body.output}')
    const first = await engine.serve(order, { workerId: 'first' })
    let isCut = false
    engine.proxy.rule = (request) => {
      if (request.process !== first) return request.pass()
      if (isCut) return refused()
      if (!request.body.includes('"call"') || payments.length + passes.length > 1) return request.pass()
      isCut = true
      return isLeaseLost ? answerSwallowed(request) : request.pass()
    }
    const id = await engine.start()
    await engine.advance(1_000)
    await engine.serve(order, { workerId: 'second' })
    await engine.advance(MINUTE_MS)
    expect(passes).toHaveLength(2)
    isCut = false
    return { engine, id, passes, payments, errors: first.errors }
  }

  test.each([
    ['waits for the engine', { stepMs: 2_000 }],
    ['runs for minutes more', { stepMs: 8 * MINUTE_MS }],
    ['has not heard that it may begin', { stepMs: 2_000, isLeaseLost: true }],
  ])('an at_most_once step that %s finishes, once, and only then is its pass aborted', async (_, options) => {
    const { engine, id, passes, payments, errors } = await takeOver(options)
    await engine.advance(10 * MINUTE_MS)
    expect(await engine.run(id)).toMatchObject({ status: 'succeeded', output: 'paid' })
    expect(payments).toHaveLength(1)
    expect(passes[0].aborted).toBe(true)
    expect(errors.filter((message) => message.includes('aborted'))).toEqual([])
  })

  test('such a step still hears of a cancel', async () => {
    const { engine, id, passes, payments } = await takeOver({ stepMs: 8 * MINUTE_MS })
    await engine.advance(MINUTE_MS)
    expect(payments[0].aborted).toBe(false)
    await engine.control(id, 'cancel')
    await engine.advance(15_000)
    expect([payments[0].aborted, passes[0].aborted]).toEqual([true, true])
  })
})
