import { expect, test } from 'vitest'
import { stub } from '../../src/server/platform/rpc.ts'
import { MemoryWorld } from '../../src/testing/memory/index.ts'

class Notes {
  constructor(host) {
    this.host = host
  }

  add(texts) {
    const { sql, transact } = this.host
    transact(() => {
      sql('CREATE TABLE IF NOT EXISTS notes (text TEXT UNIQUE)')
      for (const text of texts) {
        try {
          transact(() => [`${text}!`, text].map((value) => sql('INSERT INTO notes VALUES (?)', value)))
        } catch {}
      }
    })
  }

  destroy() {
    return this.host.destroy()
  }
}

function newWorld() {
  const world = new MemoryWorld({ classes: { Catalog: Notes } })
  const notes = (name = 'a') => stub(world.platform, 'Catalog', name)
  const stored = (name = 'a') =>
    world
      .object('Catalog', name)
      .disk.allRows()
      .map(([, row]) => JSON.parse(row).text)
  return { world, notes, stored }
}

test('an inner transaction that fails is undone alone, and its rows are not counted', async () => {
  const { world, notes, stored } = newWorld()
  await notes().add(['x', 'x!', 'y'])
  expect(stored()).toEqual(['x!', 'x', 'y!', 'y'])
  expect(world.counts).toMatchObject({ rowsWritten: 4, commits: 1 })
})

test.each([
  { side: 'reset_before', added: ['x!', 'x'], destroyed: ['x!', 'x'] },
  { side: 'reset_after', added: ['x!', 'x', 'y!', 'y'], destroyed: [] },
])('a $side a commit leaves only what was committed', async ({ side, added, destroyed }) => {
  const { world, notes, stored } = newWorld()
  await notes().add(['x'])
  world.faults.commit = () => side
  await expect(notes().add(['y'])).rejects.toThrow('restarting')
  expect(stored()).toEqual(added)
  await expect(notes().destroy()).rejects.toThrow('restarting')
  expect(stored()).toEqual(destroyed)
})

test('more databases than stay open all keep their rows', async () => {
  const { notes, stored } = newWorld()
  const names = Array.from({ length: 100 }, (_, n) => `n${n}`)
  for (const text of ['x', 'y']) for (const name of names) await notes(name).add([name + text])
  for (const name of names) expect(stored(name)).toEqual(['x!', 'x', 'y!', 'y'].map((text) => name + text))
})
