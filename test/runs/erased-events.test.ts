import { expect, test } from 'vitest'
import { child, DAY, HOUR, MINUTE, SECOND, sleep, task, wait } from '../engine/nodes.ts'
import { newEngine } from './engine.ts'

const OF_USER = { correlation: { user_id: 'u' } }
const keyed = wait('w', { key: '${input}' })

/** A tree that was cancelled before its child reached the wait for which an event is parked. */
async function parkedUnderTree() {
  const engine = newEngine()
  await engine.define('inner', [task('a'), keyed])
  const id = await engine.launch([child('c', 'inner')], 'k', OF_USER)
  await engine.advance(SECOND)
  await engine.publish({ payload: 'PASSPORT', event_id: 'e' })
  await engine.control(id, 'cancel')
  await engine.advance(MINUTE)
  return { engine, id }
}

test('an event that was parked on its key goes with the tree, and a redelivery does not bring it back', async () => {
  const { engine, id } = await parkedUnderTree()
  await engine.publish({ payload: 'FOR THE NEXT RUN' })
  await engine.delete(`/runs/${id}`)
  expect((await engine.publish({ payload: 'PASSPORT', event_id: 'e' })).outcome).toBe('duplicate')
  expect([engine.holders('PASSPORT'), engine.holders('FOR THE NEXT RUN')]).toEqual([[], ['Mailbox']])
})

test('erasing the subject also takes one that came after the tree had ended', async () => {
  const { engine } = await parkedUnderTree()
  await engine.publish({ payload: 'LATE PASSPORT' })
  await engine.delete('/subjects/u')
  expect(engine.holders('PASSPORT')).toEqual([])
})

test.each([
  { key: 'k', holders: ['Mailbox'] },
  { key: 'other', holders: [] },
])('with another live run that will wait on $key, it is in $holders', async ({ key, holders }) => {
  const { engine, id } = await parkedUnderTree()
  await engine.launch([sleep('s', HOUR), keyed], key)
  await engine.delete(`/runs/${id}`)
  expect(engine.holders('PASSPORT')).toEqual(holders)
})

test("events that were sent with the user's id go with the subject, in that project alone", async () => {
  const engine = newEngine()
  await engine.publish({ payload: 'MINE', user_id: 'u' })
  await engine.publish({ payload: 'THEIRS', user_id: 'v' })
  await engine.publish({ payload: 'ELSEWHERE', user_id: 'u', project: 'other' })
  await engine.delete('/subjects/u')
  expect(['MINE', 'THEIRS', 'ELSEWHERE'].map(engine.holders)).toEqual([[], ['Mailbox'], ['Mailbox']])
  await engine.advance(62 * DAY)
  expect([engine.world.objects('Mailbox').filter(({ disk }) => disk.bytes > 0), engine.holders('sender/')]).toEqual([
    [],
    [],
  ])
})
