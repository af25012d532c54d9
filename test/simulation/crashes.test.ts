import { expect, test } from 'vitest'
import { workflow } from '../../src/sdk/index.ts'
import { DeployedCode } from '../../src/server/embedded/deployed-code.ts'
import { FREE_PLAN } from '../../src/testing/memory/index.ts'
import { range, SECOND } from '../engine/nodes.ts'
import { newEngine } from '../runs/engine.ts'

const MINUTE = 60 * SECOND

/** Every reset loses all that is not confirmed. `bodyOf` gets the step's id and the instance that it runs in. */
function engineFor(profile, ids, bodyOf) {
  const run = (ctx) => (ctx.env.life.isAlive() ? bodyOf(ctx.stepKey, ctx.env.life) : new Promise(() => {}))
  const flow = ids.reduce((built, id) => built.step(id, run), workflow({ id: 'flow' }))
  const code = new DeployedCode({ workflows: [flow] })
  const engine = newEngine({}, {}, { code, profile, limits: FREE_PLAN, envOf: (life) => ({ life }) })
  engine.world.faults.lostCommits = (_, unconfirmed) => unconfirmed
  return engine
}

/** The starter repeats its request until it is answered, as the SDK does. */
async function start(engine) {
  for (;;) {
    const request = { definition_id: 'flow', idempotency_key: 'k' }
    const { run_id } = await engine.post('/runs', request).catch(() => ({}))
    if (run_id) return run_id
  }
}

const CASES = ['zero', 'near'].flatMap((profile) => [0, 1, 30, 250].map((before) => ({ profile, before })))

test.each(CASES)(
  'at $profile distance, a body that crashes the isolate after $before that only compute is the one that fails',
  async ({ profile, before }) => {
    let crashes = 0
    const ids = [...range(before).map((index) => `s${index}`), 'guilty', 'after']
    const engine = engineFor(profile, ids, (id) => {
      if (id !== 'guilty' || ++crashes > 20) return
      engine.world.crash()
      return new Promise(() => {})
    })
    const id = await start(engine)
    await engine.advance(30 * MINUTE)
    expect(await engine.run(id)).toMatchObject({ failed_step: 'guilty', error: expect.stringContaining('10 times') })
    expect(crashes).toBeLessThanOrEqual(11)
  },
)

test('a body whose object alone is reset again and again does not wait for its own earlier turn', async () => {
  let resets = 0
  const engine = engineFor('near', ['a'], (_, life) => {
    if (++resets > 8) return
    life.object.restart()
    return new Promise(() => {})
  })
  const id = await start(engine)
  await engine.advance(5 * MINUTE)
  expect((await engine.run(id)).status).toBe('succeeded')
})
