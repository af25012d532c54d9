import { runInDurableObject } from 'cloudflare:test'
import { env } from 'cloudflare:workers'
import { expect, test, vi } from 'vitest'
import { SqliteHost } from '../../src/cloudflare/host.ts'

const LATER = Date.UTC(2100, 0)

function withHost(check: (host: SqliteHost, storage: DurableObjectStorage) => unknown) {
  const object = env.Run.getByName(crypto.randomUUID())
  return runInDurableObject(object, async (_, state) => check(await SqliteHost.open(state), state.storage))
}

const tablesOf = (storage) =>
  [...storage.sql.exec("SELECT name FROM sqlite_master WHERE name NOT GLOB '_*'").raw()].flat()

function rollBack(host, work) {
  const failing = () => {
    work()
    throw new Error('undo')
  }
  expect(() => host.transact(failing)).toThrow('undo')
}

test('reading and deleting in an empty object creates nothing', () =>
  withHost(async (host, storage) => {
    expect([host.keyed.get('a'), host.numbered.scan({ limit: 5 }), host.alarm()]).toEqual([undefined, [], null])
    host.transact(() => {
      host.keyed.delete('a')
      host.setAlarm(null)
    })
    expect(storage.sql.exec('SELECT name FROM sqlite_master').toArray()).toEqual([])
  }))

test('a put is one statement and one billed row, new or replacing', () =>
  withHost((host, storage) => {
    host.keyed.put('first', '')
    expect(tablesOf(storage)).toEqual(['keyed'])
    host.numbered.put(0, '')
    const exec = vi.spyOn(storage.sql, 'exec')
    for (const value of ['new', 'replaced']) {
      host.keyed.put('a', value)
      host.numbered.put(1, value)
    }
    expect(exec.mock.results.map(({ value }) => value.rowsWritten)).toEqual([1, 1, 1, 1])
    expect([host.keyed.get('a'), host.numbered.get(1)]).toEqual(['replaced', 'replaced'])
  }))

test.each([
  { range: { limit: Number.POSITIVE_INFINITY }, keys: [-1, 2, 10, 2 ** 50] },
  { range: { from: 2, to: 2 ** 50, limit: 9 }, keys: [2, 10] },
  { range: { reverse: true, limit: 2 }, keys: [2 ** 50, 10] },
  { range: { skip: 1, limit: 2 }, keys: [2, 10] },
  { range: { containing: ['row', '1'], from: 0, skip: 1, limit: 9 }, keys: [2 ** 50] },
  { range: { containing: ['%'], limit: 9 }, keys: [] },
  { range: { limit: 0 }, keys: [] },
])('scan $range', ({ range, keys }) =>
  withHost((host) => {
    for (const key of [10, 2 ** 50, -1, 2]) host.numbered.put(key, `row ${key}`)
    expect(host.numbered.scan(range)).toEqual(keys.map((key) => [key, `row ${key}`]))
  }),
)

test('text keys keep byte order, and values keep their text', () =>
  withHost((host) => {
    const rows = [
      ['10', '007'],
      ['9', ''],
      ['Z', 'a\u0000b'],
      ['a', '🙂'],
    ]
    for (const [key, value] of rows.toReversed()) host.keyed.put(key, value)
    expect(host.keyed.scan({ limit: 9 })).toEqual(rows)
  }))

test('a rollback undoes a new table and a new alarm', () =>
  withHost(async (host, storage) => {
    rollBack(host, () => {
      host.keyed.put('a', 'lost')
      host.setAlarm(LATER)
      expect(host.alarm()).toBe(LATER)
    })
    expect([host.keyed.get('a'), host.alarm(), await storage.getAlarm()]).toEqual([undefined, null, null])
    host.transact(() => {
      host.keyed.put('a', 'kept')
      host.setAlarm(LATER)
    })
    expect([host.keyed.get('a'), await storage.getAlarm()]).toEqual(['kept', LATER])
  }))

test('an inner rollback undoes a deletion and leaves the outer transaction standing', () =>
  withHost(async (host, storage) => {
    host.transact(() => {
      host.keyed.put('a', 'kept')
      host.setAlarm(LATER)
      rollBack(host, () => {
        host.keyed.delete('a')
        host.setAlarm(null)
        expect(host.keyed.get('a')).toBeUndefined()
      })
    })
    expect([host.keyed.get('a'), host.alarm(), await storage.getAlarm()]).toEqual(['kept', LATER, LATER])
  }))

test('SQL is rolled back with the rest, and goes when the object is destroyed', () =>
  withHost(async (host, storage) => {
    host.sql('CREATE TABLE notes (text TEXT)')
    host.sql('INSERT INTO notes VALUES (?), (?)', 'kept', null)
    rollBack(host, () => host.sql('DELETE FROM notes'))
    expect(host.sql('SELECT text FROM notes')).toEqual([{ text: 'kept' }, { text: null }])
    await host.destroy()
    expect(tablesOf(storage)).toEqual([])
  }))

test('a rewrite leaves only the rows and the alarm that it puts', () =>
  withHost(async (host, storage) => {
    host.keyed.put('old', '1')
    host.setAlarm(LATER - 1)
    host.rewrite(() => {
      host.keyed.put('new', '2')
      host.setAlarm(LATER)
    })
    await storage.sync()
    expect([host.keyed.scan({ limit: 5 }), await storage.getAlarm()]).toEqual([[['new', '2']], LATER])
  }))

test('the alarm is written only when a transaction ends with it changed', () =>
  withHost((host, storage) => {
    const setAlarm = vi.spyOn(storage, 'setAlarm')
    host.setAlarm(LATER)
    host.setAlarm(LATER)
    host.transact(() => {
      host.setAlarm(LATER + 1)
      host.setAlarm(LATER)
    })
    expect(setAlarm.mock.calls).toEqual([[LATER]])
  }))

test('an alarm beyond the range of the platform is set as late as it can be', () =>
  withHost(async (host, storage) => {
    host.setAlarm(Date.UTC(9999, 11, 31))
    expect(await storage.getAlarm()).toBeGreaterThan(LATER)
  }))

test('destroy leaves nothing, and the object can be written again', () =>
  withHost(async (host, storage) => {
    host.numbered.put(1, 'old')
    host.setAlarm(LATER)
    await host.destroy()
    expect([tablesOf(storage), host.numbered.get(1), host.alarm()]).toEqual([[], undefined, null])
    expect(await storage.getAlarm()).toBeNull()
    host.numbered.put(1, 'new')
    expect(host.numbered.get(1)).toBe('new')
  }))
