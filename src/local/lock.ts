/**
 * Two engines on one folder would each believe that they own every run. File locks keep the second out and, unlike a
 * pid file, end with their process however that ends.
 */
import { existsSync } from 'node:fs'
import { join } from 'node:path'
import type { DatabaseSync } from 'node:sqlite'
import { setTimeout } from 'node:timers/promises'
import { makePrivateFolder } from './data-dir.ts'

/** Lets an engine that was just killed finish dying, and one of two that start together win. */
const PATIENCE_MS = 2_000
const LONGEST_PAUSE_MS = 50
const SQLITE_BUSY = 5

/** A database that nothing refers to is closed by the garbage collector, and its lock goes with it. */
const held = new Set<DatabaseSync>()

/**
 * Resolves to the function that releases the folder. `runtimeFile` is a database in it that workerd has open for as
 * long as it lives, which may be longer than the process that started it.
 */
export async function lockDataDir(dataDir: string, runtimeFile: string): Promise<() => void> {
  makePrivateFolder(dataDir)
  const lock = await lockFile(join(dataDir, 'engine.lock'))
  if (!lock) throw new Error(`another engine is using ${dataDir}; stop it, or choose another folder`)
  held.add(lock)
  const release = (): void => {
    if (held.delete(lock)) lock.close()
  }
  try {
    await refuseIfOpen(dataDir, join(dataDir, runtimeFile))
  } catch (error) {
    release()
    throw error
  }
  return release
}

async function refuseIfOpen(dataDir: string, path: string): Promise<void> {
  if (!existsSync(path)) return
  const probe = await lockFile(path)
  if (!probe) throw new Error(`another engine is using ${dataDir}; stop the workerd process that has ${path} open`)
  probe.close()
}

/** Resolves to nothing if another process has the file. */
async function lockFile(path: string): Promise<DatabaseSync | undefined> {
  const { DatabaseSync } = await import('node:sqlite')
  const deadline = Date.now() + PATIENCE_MS
  do {
    const database = new DatabaseSync(path)
    try {
      // Without the pragma, a database with a write-ahead log would grant the lock beside other connections.
      database.exec('PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE')
      return database
    } catch (error) {
      // In this mode a failed try keeps its shared lock, so SQLite's own timeout would let two block each other.
      database.close()
      if (Reflect.get(error as Error, 'errcode') !== SQLITE_BUSY) throw error
    }
    await setTimeout(Math.random() * LONGEST_PAUSE_MS)
  } while (Date.now() < deadline)
  return undefined
}
