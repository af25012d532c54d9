import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { parseEnv } from 'node:util'
import { ADMIN_KEY_FILE, makePrivateFolder } from '../local/data-dir.ts'
import { Client } from '../sdk/client/client.ts'
import { InputError } from './failure.ts'

export const LOCAL_FOLDER = '.stepward'
export const DEFAULT_PORT = 8787
export const DEFAULT_DATA = join(LOCAL_FOLDER, 'data')

/** Where `wrangler dev` reads a Worker's secrets. */
export const DEV_VARS_FILE = '.dev.vars'

const LOCAL_ENGINE_FILE = join(LOCAL_FOLDER, 'dev.json')
const LOOPBACK_ORIGIN = /^http:\/\/(127\.0\.0\.1|localhost|\[::1\]):\d+$/

/** It holds a port and not a URL, so that a file in a cloned project cannot send a key to another machine. */
interface LocalEngine {
  port: number
  /** The admin key, or else the folder that has it. */
  key?: string
  dataDir?: string
}

/** The options of every command that calls an engine. */
export interface RemoteOptions {
  url?: string
  project?: string
  json?: boolean
}

/** Lets later commands in this folder find `stepward dev` with no settings. */
export function rememberLocalEngine(engine: LocalEngine): void {
  makePrivateFolder(LOCAL_FOLDER)
  // A file that exists would keep its mode.
  rmSync(LOCAL_ENGINE_FILE, { force: true })
  writeFileSync(LOCAL_ENGINE_FILE, JSON.stringify({ ...engine, pid: process.pid }), { mode: 0o600 })
}

/** The admin key that a plain `wrangler dev` gives the Worker in that folder. */
export function wranglerDevKey(folder = '.'): string | undefined {
  const variables: Partial<Record<string, string>> = parseEnv(readIfPresent(join(folder, DEV_VARS_FILE)) ?? '')
  return variables.STEPWARD_ADMIN_KEY
}

/** The engine that `stepward dev` last started here or, once that has ended, a `wrangler dev`. */
function localEngine(): { url: string; key?: string } {
  const saved: Partial<LocalEngine & { pid: number }> = JSON.parse(readIfPresent(LOCAL_ENGINE_FILE) ?? '{}')
  const urlOf = (port: unknown): string => `http://127.0.0.1:${Number(port) || DEFAULT_PORT}`
  const wranglersKey = isRunning(saved.pid) ? undefined : wranglerDevKey()
  if (wranglersKey) return { url: urlOf(DEFAULT_PORT), key: wranglersKey }
  const kept = saved.key ?? (saved.dataDir && readIfPresent(join(saved.dataDir, ADMIN_KEY_FILE)))
  return { url: urlOf(saved.port), key: process.env.STEPWARD_ADMIN_KEY || kept }
}

function isRunning(pid: number | undefined): boolean {
  try {
    return pid !== undefined && process.kill(pid, 0)
  } catch {
    return false
  }
}

function readIfPresent(path: string): string | undefined {
  return existsSync(path) ? readFileSync(path, 'utf8').trim() : undefined
}

export function checkedUrl(given: string): string {
  const url = given.replace(/\/+$/, '')
  if (/^https?:\/\//i.test(url) && URL.canParse(url)) return url
  throw new InputError(`The engine's URL must look like https://stepward.example.com, but it is ${given}.`)
}

/** A local engine's key never leaves this machine. */
export function findEngine(options: RemoteOptions): { url: string; key: string; isLocal: boolean } {
  const local = localEngine()
  const url = checkedUrl(options.url || local.url)
  const isLocal = url.replace('//localhost:', '//127.0.0.1:') === local.url
  const key = process.env.STEPWARD_KEY?.trim() || (isLocal ? local.key : LOOPBACK_ORIGIN.test(url) && wranglerDevKey())
  if (key) return { url, key, isLocal }
  const orStartOne = options.url ? '' : ' and STEPWARD_URL, or run stepward dev in this folder'
  throw new InputError(`There is no key for ${url}. Set STEPWARD_KEY${orStartOne}.`)
}

export function connect(options: RemoteOptions, retries?: number): { client: Client; url: string } {
  const { url, key } = findEngine(options)
  return { client: new Client({ url, key, project: options.project, retries }), url }
}
