import { randomBytes, randomUUID } from 'node:crypto'
import { existsSync, linkSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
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
    createOnce(path, `${newAdminKey()}\n`)
    if (!existsSync(join(dataDir, '.gitignore'))) writeFileSync(join(dataDir, '.gitignore'), `/${ADMIN_KEY_FILE}\n`)
  }
  return readFileSync(path, 'utf8').trim()
}

/** Of two processes that try at once, one makes the file and both read all of it. */
function createOnce(path: string, text: string): void {
  const draft = `${path}.${randomUUID()}`
  writeFileSync(draft, text, { mode: 0o600 })
  try {
    linkSync(draft, path)
  } catch (error) {
    if (!existsSync(path)) throw error
  } finally {
    rmSync(draft)
  }
}
