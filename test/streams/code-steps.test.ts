import { describe, expect, test } from 'vitest'
import { RetryableError, workflow } from '../../src/sdk/index.ts'
import { agent, PLACES } from '../code-steps/places.ts'
import { HOUR, MINUTE, range, SECOND } from '../engine/nodes.ts'
import { anonymous, brief, follow, PUBLIC_URL, stored } from './support.ts'

const ASKING = { question: 'Refund?', choices: ['Yes', 'No'] }

describe.each(PLACES)('in $place', ({ open }) => {
  test('a body, its steps and its child write in order, and later passes write nothing twice', async () => {
    const inner = workflow({ id: 'inner' }).step('say', (ctx) => ctx.stream.write('child'))
    let passes = 0
    const flow = agent(async (ctx) => {
      passes++
      for (const n of range(2)) {
        ctx.stream.write(`before ${n}`)
        await ctx.step(`own_${n}`, (step) => step.stream.write(`own ${n}`))
        ctx.stream.write(`between ${n}`)
        await ctx.step(`outer_${n}`, () => ctx.stream.write(`outer ${n}`))
        ctx.stream.write(`asleep ${n}`)
        await ctx.sleep(`nap_${n}`, { ms: HOUR })
      }
      ctx.stream.write('calling')
      await ctx.subworkflow('sub', { definition: inner })
      ctx.stream.write('done')
    })
    const engine = await open([flow, inner])
    const { run_id } = await engine.runFor(10 * SECOND)
    const round = (n) => ['before', 'own', 'between', 'outer', 'asleep'].map((word) => `${word} ${n}`)
    expect(brief(await stored(engine, run_id))).toEqual(round(0))
    await engine.advance(3 * HOUR)
    const events = await stored(engine, run_id)
    expect(brief(events)).toEqual([...round(0), ...round(1), 'calling', 'child', 'done'])
    expect(events.slice(0, 4).map(({ step_key }) => step_key)).toEqual(['chat', 'chat/own_0', 'chat', 'chat/outer_0'])
    expect(passes).toBeGreaterThan(2)
    expect(brief(await stored(engine, run_id, '&from_step=chat/outer_1'))[0]).toBe('outer 1')
  })

  test('a crash or a retry voids only the step that was under way', async () => {
    const engine = await open([
      agent(async (ctx) => {
        ctx.stream.write('body')
        await ctx.step('first', (step) => step.stream.write('first'))
        const answer = async (step) => {
          step.stream.write('half')
          await engine.call(10 * SECOND)
          if (step.attempt === 0) throw new RetryableError('again')
          step.stream.write('whole')
        }
        await ctx.step('answer', answer, { retry: { maxAttempts: 2 } })
      }),
    ])
    const { run_id } = await engine.runFor(5 * SECOND)
    await engine.crash()
    await engine.advance(10 * MINUTE)
    const again = ['reset chat/answer', 'half']
    expect(brief(await stored(engine, run_id))).toEqual(['body', 'first', 'half', ...again, ...again, 'whole'])
  })

  test('steps that stream side by side write about ten rows a second', async () => {
    const speak = (index) => async (step) => {
      await engine.call(17 * index)
      for (const _ of range(200)) {
        step.stream.write(engine.now())
        await engine.call(10)
      }
    }
    const engine = await open([agent((ctx) => Promise.all(range(4).map((n) => ctx.step(`s${n}`, speak(n)))))])
    const { run_id } = await engine.runFor(500)
    const reader = await follow(engine, run_id)
    const seen = reader.events.length
    expect((await engine.costOf(() => engine.advance(SECOND))).rowsWritten).toBeLessThanOrEqual(11)
    const delays = reader.events.map(({ chunk }, index) => reader.arrivals[index] - chunk).slice(seen)
    expect(Math.max(...delays)).toBeLessThanOrEqual(150)
    await engine.advance(MINUTE)
    expect([reader.events.length, reader.end]).toEqual([800, { status: 'succeeded' }])
  })

  test.each([
    { when: 'before it opens', afterMs: 5 * SECOND, output: { choice: 'No' }, says: 'Decided: <strong><bdi>No' },
    {
      when: 'while the body is suspended',
      afterMs: 30 * MINUTE,
      output: { choice: 'No' },
      says: 'Decided: <strong><bdi>No',
    },
    { when: 'too late', afterMs: 90 * MINUTE, output: 'timed out', says: 'ran out' },
  ])("a step's link to a wait from code, clicked $when", async ({ afterMs, output, says }) => {
    const flow = agent(async (ctx) => {
      await ctx.step('notify', (step) =>
        links.push(step.approvalLink('approve', ASKING), step.approvalLink('notify', ASKING)),
      )
      await ctx.sleep('pause', { ms: MINUTE })
      const answer = await ctx.waitFor('approve', { event: 'approved', timeoutMs: HOUR }).catch(() => 'timed out')
      await ctx.sleep('linger', { ms: HOUR })
      return answer
    })
    const links = []
    const engine = await open([flow])
    engine.world.deploy(PUBLIC_URL)
    const { run_id } = await engine.runFor(afterMs)
    const page = async (link) => (await anonymous(engine, link)).text()
    for (const position of [1, 0]) await anonymous(engine, links[0], { method: 'POST', body: `choice=${position}` })
    expect(await page(links[0])).toContain(says)
    await engine.advance(5 * HOUR)
    expect((await engine.run(run_id)).output).toEqual(output)
    expect(await page(links[0])).toContain(says)
    expect(await page(links[1])).toContain('was stopped')
  })
})
