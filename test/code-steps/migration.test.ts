import { describe, expect, test } from 'vitest'
import { workflow } from '../../src/sdk/index.ts'
import { HOUR, MINUTE } from '../engine/nodes.ts'
import { PLACES } from './places.ts'

describe.each(PLACES)('in $place', ({ open }) => {
  test('a renamed body goes on with its steps under the new code, which has dropped the old version', async () => {
    const keys = []
    const body = (answer) => async (ctx) => {
      await ctx.step('plan', (step) => keys.push(step.idempotencyKey))
      await ctx.sleep('think', { ms: HOUR })
      await ctx.step('act', (step) => keys.push(step.idempotencyKey))
      return answer
    }
    const engine = await open([workflow({ id: 'flow' }).agent('chat', body('old'))])
    const { run_id } = await engine.runFor(MINUTE)
    const next = workflow({ id: 'flow' })
      .agent('talk', body('new'))
      .step('close', (_, said) => `${said}!`, { input: '${steps.talk.output}' })
      .output('${steps.close.output}')
    await engine.define('flow', next.document().body)
    await engine.crash([next])
    await engine.control(run_id, 'migrate', { version: 2, rename: { chat: 'talk' } })
    await engine.advance(HOUR)
    expect(await engine.run(run_id)).toMatchObject({ status: 'succeeded', output: 'new!' })
    expect(keys).toEqual([`${run_id}:chat/plan`, `${run_id}:chat/act`])
    expect(Object.keys(await engine.statusOfSteps(run_id))).toEqual([
      'talk/plan',
      'talk/think',
      'talk/act',
      'talk',
      'close',
    ])
  })

  test('a stranded run is served as soon as it is migrated', async () => {
    const version = (id) =>
      workflow({ id: 'flow' })
        .sleep('nap', { ms: HOUR })
        .step(id, () => id)
    const engine = await open([version('charge')])
    const { run_id } = await engine.runFor(MINUTE)
    await engine.define('flow', version('bill').document().body)
    await engine.crash([version('bill')])
    await engine.advance(HOUR)
    expect((await engine.run(run_id)).waiting_on).toMatchObject({ step_key: 'charge' })
    await engine.control(run_id, 'migrate', { version: 2, rename: { charge: 'bill' } })
    await engine.advance(5_000)
    expect((await engine.run(run_id)).status).toBe('succeeded')
  })
})
