import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { DatabaseSync } from 'node:sqlite'
import { expect, onTestFinished, test } from 'vitest'
import { driverOver, refusal } from '../runs/driver.ts'
import { MARKER, runMarkedTree } from '../runs/marked-tree.ts'
import { startTestEngine } from '../support/engine.ts'
import { makeTempDir, removeDir } from '../support/files.ts'

/** The files with `text` anywhere in their bytes, which a deleted row still is. */
function filesHolding(dataDir, text) {
  return readdirSync(dataDir, { recursive: true }).filter(
    (file) => /\.sqlite(-wal)?$/.test(file) && readFileSync(join(dataDir, file)).includes(text),
  )
}

/** The database files with `text` in any column of any table, the runtime's own tables included. */
function databasesHolding(dataDir, text) {
  return readdirSync(dataDir, { recursive: true })
    .filter((file) => file.endsWith('.sqlite'))
    .filter((file) => {
      const database = new DatabaseSync(join(dataDir, file), { readBigInts: true })
      const tables = database.prepare("SELECT name FROM sqlite_master WHERE type = 'table'").all()
      const cells = tables.flatMap(({ name }) =>
        database.prepare(`SELECT * FROM "${name}"`).all().flatMap(Object.values),
      )
      database.close()
      return cells.some((cell) => Buffer.from(cell instanceof Uint8Array ? cell : String(cell)).includes(text))
    })
}

test('after an erasure no table of any object holds anything of the tree', async () => {
  const dataDir = makeTempDir()
  onTestFinished(() => removeDir(dataDir))
  async function withEngine(act) {
    const engine = await startTestEngine({ dataDir })
    const result = await act(driverOver(engine.api.request)).finally(engine.stop)
    expect(engine.logs).toEqual([])
    return result
  }

  const id = await withEngine(runMarkedTree)
  expect(databasesHolding(dataDir, MARKER).length).toBeGreaterThanOrEqual(4)
  await withEngine(async (driver) => {
    expect(await driver.delete(`/subjects/${MARKER}`)).toEqual({ erased: 3, runs_in_flight: 0 })
    expect((await refusal(driver.run(id))).http).toBe(404)
  })
  // The Catalog's file is shared by all runs, so it is never written anew.
  expect(filesHolding(dataDir, MARKER).filter((file) => !file.includes('Catalog'))).toEqual([])
  expect(databasesHolding(dataDir, MARKER)).toEqual([])
})
