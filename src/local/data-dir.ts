import { randomBytes } from 'node:crypto'
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'

export const ADMIN_KEY_FILE = 'admin-key'

/** Makes a folder that only its owner can read and that git ignores. One that exists is left as it is. */
export function makePrivateFolder(path: string): void {
  if (mkdirSync(path, { recursive: true, mode: 0o700 })) writeFileSync(join(path, '.gitignore'), '*\n')
}

export function newAdminKey(): string {
  return randomBytes(32).toString('hex')
}

/** `STEPWARD_ADMIN_KEY`, or else a random key that is made once and kept with the data. */
export function adminKeyFor(dataDir: string): string {
  if (process.env.STEPWARD_ADMIN_KEY) return process.env.STEPWARD_ADMIN_KEY
  makePrivateFolder(dataDir)
  const path = join(dataDir, ADMIN_KEY_FILE)
  if (!existsSync(path)) {
    writeFileSync(path, `${newAdminKey()}\n`, { mode: 0o600 })
    if (!existsSync(join(dataDir, '.gitignore'))) writeFileSync(join(dataDir, '.gitignore'), `/${ADMIN_KEY_FILE}\n`)
  }
  return readFileSync(path, 'utf8').trim()
}

/**
 * Two engines on one folder would each believe that they own every run. SQLite's file lock keeps the second out and,
 * unlike a pid file, ends with its process however that ends. Resolves to the function that releases it.
 */
export async function lockDataDir(dataDir: string): Promise<() => void> {
  const { DatabaseSync } = await import('node:sqlite')
  makePrivateFolder(dataDir)
  const lock = new DatabaseSync(join(dataDir, 'engine.lock'))
  try {
    lock.exec('BEGIN EXCLUSIVE')
  } catch (cause) {
    lock.close()
    throw new Error(`another engine is using ${dataDir}; stop it, or choose another folder`, { cause })
  }
  return () => lock[Symbol.dispose]()
}
