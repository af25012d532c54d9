import { describe, expect, test } from 'vitest'
import { child, foreach, MINUTE, parallel, SECOND, sleep, task, wait } from '../engine/nodes.ts'
import { refusal } from './driver.ts'
import { lost, newEngine, once, replyLost } from './engine.ts'

const WAITING = { steps: [wait('w')], output: '${steps.w.output}' }
const calling = (definition, ...before) => ({ steps: [...before, child('c', definition)], output: '${steps.c.output}' })

test('a signal reaches only the run that it names, and is deduplicated even after the end', async () => {
  const engine = newEngine()
  const [other, id] = [await engine.launch(WAITING), await engine.launch(WAITING)]
  expect(await engine.signal(id, { payload: 1, event_id: 's' })).toEqual({ outcome: 'delivered', event_id: 's' })
  expect((await engine.signal(id, { payload: 2, event_id: 's' })).outcome).toBe('duplicate')
  expect((await engine.run(id)).output).toBe(1)
  expect((await engine.run(other)).status).toBe('running')
  expect(await refusal(engine.signal(id, { event_id: 'new' }))).toMatchObject({ http: 409, error: 'conflict' })
})

test('a wait that a signal ended takes no event', async () => {
  const engine = newEngine()
  await engine.signal(await engine.launch([wait('w'), task('a')]))
  expect((await engine.publish()).outcome).toBe('parked')
})

test('early signals are kept for the waits to come, in order', async () => {
  const engine = newEngine()
  const output = ['${steps.x.output}', '${steps.y.output}']
  const id = await engine.launch({ steps: [task('a'), wait('x'), wait('y')], output })
  for (const [event_id, payload] of [
    ['9', 'first'],
    ['9', 'again'],
    ['1', 'second'],
  ]) {
    expect((await engine.signal(id, { event_id, payload })).outcome).toBe(payload === 'again' ? 'duplicate' : 'parked')
  }
  engine.restart()
  await engine.serve()
  expect((await engine.run(id)).output).toEqual(['first', 'second'])
})

test.each([
  { name: 'a name that no wait has', event: 'typo' },
  { name: 'a name that only a past wait has', event: 'past' },
])('$name is a 404', async ({ event }) => {
  const engine = newEngine()
  const id = await engine.launch([wait('p', { event: 'past' }), wait('w')])
  await engine.signal(id, { event: 'past', event_id: 'first' })
  const answer = await refusal(engine.signal(id, { event, event_id: 'second' }))
  expect(answer).toMatchObject({ http: 404, message: expect.stringContaining(event) })
})

describe('down a tree', () => {
  test('a signal finds the wait two levels down, once', async () => {
    const engine = newEngine()
    await engine.define('leaf', WAITING)
    await engine.define('middle', calling('leaf'))
    const id = await engine.launch(calling('middle'))
    expect((await engine.signal(id, { payload: 'deep', event_id: 's' })).outcome).toBe('delivered')
    await engine.advance(SECOND)
    expect((await engine.run(id)).output).toBe('deep')
    expect((await engine.signal(id, { event_id: 's' })).outcome).toBe('duplicate')
  })

  test('several matching waits are a 409 that lists them, and the signal can then be sent again', async () => {
    const engine = newEngine()
    await engine.define('leaf', WAITING)
    const id = await engine.launch([foreach('f', child('c', 'leaf'))], [1, 2])
    const [, first, second] = await engine.tree(id)
    const answer = await refusal(engine.signal(id, { event_id: 's' }))
    expect(answer.http).toBe(409)
    for (const { run_id } of [first, second]) expect(JSON.stringify(answer)).toContain(run_id)
    await engine.signal(first.run_id)
    expect((await engine.signal(id, { event_id: 's' })).outcome).toBe('delivered')
    expect((await engine.run(id)).status).toBe('succeeded')
  })

  test('only the branch that waits for that name gets it', async () => {
    const engine = newEngine()
    await engine.define('leaf', WAITING)
    await engine.define('other', [wait('w', { event: 'other' })])
    const id = await engine.launch([parallel('p', [child('a', 'other'), child('b', 'leaf')])])
    await engine.signal(id)
    const ended = (await engine.tree(id)).filter(({ status }) => status === 'succeeded')
    expect(ended.map((run) => run.definition_id)).toEqual(['leaf'])
  })

  test.each([
    { name: 'has not begun', root: calling('leaf', sleep('s', MINUTE)), leaf: WAITING },
    {
      name: 'has not reached its wait',
      root: calling('leaf'),
      leaf: { ...WAITING, steps: [sleep('s', MINUTE), wait('w')] },
    },
  ])('it is kept for a child that $name', async ({ root, leaf }) => {
    const engine = newEngine()
    await engine.define('leaf', leaf)
    const id = await engine.launch(root)
    expect((await engine.signal(id, { payload: 'early' })).outcome).toBe('parked')
    await engine.advance(5 * MINUTE)
    expect((await engine.run(id)).output).toBe('early')
  })

  test('while a child cannot be started the sender is told to try again, and the signal is not lost', async () => {
    const engine = newEngine()
    await engine.define('leaf', WAITING)
    const mend = engine.intercept('Run.startChild', lost)
    const id = await engine.launch(calling('leaf'))
    expect((await refusal(engine.signal(id, { payload: 'early', event_id: 's' }))).http).toBe(503)
    mend()
    await engine.advance(5 * MINUTE)
    expect((await engine.signal(id, { payload: 'early', event_id: 's' })).outcome).toBe('duplicate')
    expect((await engine.run(id)).output).toBe('early')
  })

  test('an early signal is used by one item only', async () => {
    const engine = newEngine()
    await engine.define('leaf', WAITING)
    const id = await engine.launch([sleep('s', MINUTE), foreach('f', child('c', 'leaf'))], [1, 2])
    await engine.signal(id)
    await engine.advance(2 * MINUTE)
    expect((await engine.tree(id)).map(({ status }) => status).sort()).toEqual(['running', 'running', 'succeeded'])
  })

  test("a signal is not lost to a child that skips its wait, when the parent's own wait comes next", async () => {
    const engine = newEngine()
    await engine.define('leaf', [task('a'), wait('w', { when: { path: 'input.flag', op: 'exists' } })])
    const id = await engine.launch({ ...WAITING, steps: [child('c', 'leaf'), wait('w')] })
    expect((await engine.signal(id, { payload: 'kept' })).outcome).toBe('parked')
    await engine.serve()
    await engine.advance(SECOND)
    expect((await engine.run(id)).output).toBe('kept')
  })
})

test('a signal finds a wait that a later version of a child has added', async () => {
  const engine = newEngine()
  await engine.define('leaf', [])
  const id = await engine.launch([sleep('s', MINUTE), child('c', 'leaf', { version: 'latest' })])
  await engine.define('leaf', [wait('w')])
  await engine.advance(2 * MINUTE)
  expect((await engine.signal(id)).outcome).toBe('delivered')
  expect((await engine.run(id)).status).toBe('succeeded')
})

describe('with no id', () => {
  const twoWaits = [wait('a'), wait('b')]

  test('a signal that was answered 503 counts once when it is repeated', async () => {
    const engine = newEngine()
    const id = await engine.launch(twoWaits)
    engine.intercept('Run.signal', once(replyLost))
    expect((await refusal(engine.signal(id, { payload: 1 }))).http).toBe(503)
    expect((await engine.signal(id, { payload: 1 })).outcome).toBe('duplicate')
    expect((await engine.run(id)).waiting_on.step_key).toBe('b')
  })

  test('two that were both answered count twice, also across a restart', async () => {
    const engine = newEngine()
    const id = await engine.launch(twoWaits)
    await engine.signal(id, { payload: 1 })
    engine.restart()
    expect((await engine.signal(id, { payload: 1 })).outcome).toBe('delivered')
    expect((await engine.run(id)).status).toBe('succeeded')
  })
})
