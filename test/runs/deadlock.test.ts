import { expect, test } from 'vitest'
import { CONTINUE, child, DAY, foreach, MINUTE, parallel, range, sequence, sleep, when } from '../engine/nodes.ts'
import { inTurn, lost, newEngine, once } from './engine.ts'

const AGAIN = { version: 'latest', input: { key: '${input.next}' }, when: when('input.next', 'exists') }
const PARENT = { key: 'k', next: 'k' }

/** `walk` rests, and then starts itself under the key `input.next`, if it has one. */
async function walker(max, deeper = child('deeper', 'walk', AGAIN)) {
  const engine = newEngine()
  const limits = { concurrency: { key: '${input.key}', max } }
  await engine.define('walk', { steps: [sleep('rest', '${input.ms ?? 1000}'), deeper], limits })
  const start = (...inputs) => inTurn(inputs, (input) => engine.start('walk', input))
  async function endsOf(ids) {
    await engine.advance(5 * MINUTE)
    return engine.statuses(ids)
  }
  return { engine, start, endsOf }
}

test('a run whose child needs its only slot fails, says why, and lets the rest go on', async () => {
  const { engine, start, endsOf } = await walker(1)
  const ids = await start(PARENT, { key: 'k' })
  expect(await endsOf(ids)).toEqual(['failed', 'succeeded'])
  const [parent, stuck] = await engine.tree(ids[0])
  expect(stuck.error_code).toBe('deadlock')
  expect(parent.error).toContain(`limits.concurrency of walk (max 1), but ${ids[0]}, a run above it, holds one`)
  expect(engine.world.objects('Gate').flatMap(({ disk }) => disk.allRows())).toEqual([])
})

test('when every holder waits for its own child, only the youngest is given up', async () => {
  const { engine, endsOf } = await walker(3)
  const ids = await inTurn(range(3), () => engine.advance(10).then(() => engine.start('walk', PARENT)))
  expect(await endsOf(ids)).toEqual(['succeeded', 'succeeded', 'failed'])
})

test('while one holder can end nothing fails, and its slot goes to the child before older runs', async () => {
  const { engine, start, endsOf } = await walker(2)
  const [slow] = await start({ key: 'k', ms: 2 * DAY })
  const ids = await start(PARENT, PARENT)
  await engine.advance(DAY)
  expect(await engine.statuses(ids)).toEqual(['running', 'running'])
  await engine.control(slow, 'cancel')
  expect(await endsOf(ids)).toEqual(['succeeded', 'succeeded'])
})

test('it is found through a run in between that has no limit', async () => {
  const { engine, start, endsOf } = await walker(1, child('deeper', '${input.via}', { version: 'latest' }))
  await engine.define('between', [child('back', 'walk', { version: 'latest' })])
  const ids = await start({ key: 'k', via: 'between' })
  expect(await endsOf(ids)).toEqual(['failed'])
  expect((await engine.tree(ids[0])).at(-1)).toMatchObject({ depth: 2, error_code: 'deadlock' })
})

test("runs whose children need each other's slots lose one of them", async () => {
  const { engine, start, endsOf } = await walker(1)
  const ids = await start({ key: 'a', next: 'b' }, { key: 'b', next: 'c' }, { key: 'c', next: 'a' })
  const [behind] = await start({ key: 'd', next: 'a' })
  expect((await endsOf(ids)).sort()).toEqual(['failed', 'succeeded', 'succeeded'])
  expect((await engine.run(behind)).status).toBe('succeeded')
})

test('a chain of waits that has an end is left alone', async () => {
  const { start, endsOf } = await walker(1)
  await start({ key: 'c', ms: MINUTE })
  const ids = await start({ key: 'a', next: 'b' }, { key: 'b', next: 'c' })
  expect(await endsOf(ids)).toEqual(['succeeded', 'succeeded'])
})

test('a holder that goes on past its failed children has each of them failed', async () => {
  const each = foreach('each', child('deeper', 'walk', { ...AGAIN, ...CONTINUE }), { over: 'input.items' })
  const { start, endsOf } = await walker(1, each)
  expect(await endsOf(await start({ ...PARENT, items: range(120) }))).toEqual(['succeeded'])
})

test('the search is made again if a run does not answer', async () => {
  const { engine, start, endsOf } = await walker(1)
  engine.intercept('Run.deadlocked', once(lost))
  expect(await endsOf(await start(PARENT))).toEqual(['failed'])
})

test("it is found although the Gate's alarm is lost and nobody reads the runs", async () => {
  const { engine, start } = await walker(1)
  const [id] = await start({ ...PARENT, ms: MINUTE })
  await engine.advance(MINUTE + 1_000)
  for (const gate of engine.world.objects('Gate')) gate.dropAlarm()
  await engine.advance(5 * MINUTE)
  expect((await engine.run(id)).error).toContain('deadlock')
})

test('a holder whose child has lost a race is not waiting for it, even before the child hears of that', async () => {
  const branches = [child('deeper', 'walk', AGAIN), sleep('enough', '${input.patience ?? 60000}')]
  const race = parallel('race', branches, { ends_with: ['deeper', 'enough'] })
  const { engine, endsOf } = await walker(2, sequence('both', [race, sleep('after', MINUTE)]))
  const mend = engine.intercept('Run.steer', lost)
  const ids = await inTurn([{ ...PARENT, patience: 500 }, PARENT], (input) =>
    engine.advance(10).then(() => engine.start('walk', input)),
  )
  await engine.advance(30_000)
  mend()
  expect(await endsOf(ids)).toEqual(['succeeded', 'succeeded'])
})
