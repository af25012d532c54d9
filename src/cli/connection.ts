import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { ADMIN_KEY_FILE, makePrivateFolder } from '../local/data-dir.ts'
import { Client } from '../sdk/client/client.ts'
import { InputError } from './failure.ts'

export const LOCAL_FOLDER = '.stepward'
export const DEFAULT_PORT = 8787

const LOCAL_ENGINE_FILE = join(LOCAL_FOLDER, 'dev.json')

/** It holds a port and not a URL, so that a file in a cloned project cannot send a key to another machine. */
interface LocalEngine {
  port: number
  dataDir: string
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
  writeFileSync(LOCAL_ENGINE_FILE, JSON.stringify(engine))
}

function localEngine(): { url: string; key?: string } {
  const saved: Partial<LocalEngine> = JSON.parse(readIfPresent(LOCAL_ENGINE_FILE) ?? '{}')
  const key = process.env.STEPWARD_ADMIN_KEY || (saved.dataDir && readIfPresent(join(saved.dataDir, ADMIN_KEY_FILE)))
  return { url: `http://127.0.0.1:${Number(saved.port) || DEFAULT_PORT}`, key }
}

function readIfPresent(path: string): string | undefined {
  return existsSync(path) ? readFileSync(path, 'utf8').trim() : undefined
}

/** The local engine's key goes to the local engine only. */
export function connect(options: RemoteOptions, retries?: number): { client: Client; url: string } {
  const local = localEngine()
  const url = options.url?.replace(/\/+$/, '') || local.url
  if (!/^https?:\/\//i.test(url) || !URL.canParse(url)) {
    throw new InputError(`The engine's URL must look like https://stepward.example.com, but it is ${url}.`)
  }
  const isLocal = url.replace('//localhost:', '//127.0.0.1:') === local.url
  const key = process.env.STEPWARD_KEY?.trim() || (isLocal && local.key)
  if (key) return { client: new Client({ url, key, project: options.project, retries }), url }
  const orStartOne = options.url ? '' : ' and STEPWARD_URL, or run stepward dev in this folder'
  throw new InputError(`There is no key for ${url}. Set STEPWARD_KEY${orStartOne}.`)
}
