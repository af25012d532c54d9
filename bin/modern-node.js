// Wrangler, Miniflare and Vitest need a newer Node than the one many machines have. This module finds one and runs
// programs on it. It has no dependencies, because it runs before they are installed.
import { spawn, spawnSync } from 'node:child_process'
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs'
import { constants, homedir } from 'node:os'
import { delimiter, dirname, join } from 'node:path'
import { endWithThisProcess } from './child-lifetime.js'

const [major, minor] = process.versions.node.split('.').map(Number)

export const isModernNode = major > 22 || (major === 22 && minor >= 19)

export const cacheDir = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'stepward')

/**
 * The path of a cache folder, which `fill` makes the first time. It appears whole or not at all, also when two
 * processes race or one is interrupted.
 * @param {string} name
 * @param {(folder: string) => void} fill is given a path that does not exist yet
 */
export function cached(name, fill) {
  const folder = join(cacheDir, name)
  if (existsSync(folder)) return folder
  mkdirSync(cacheDir, { recursive: true })
  const scratch = mkdtempSync(join(cacheDir, 'partial-'))
  try {
    fill(join(scratch, name))
    renameSync(join(scratch, name), folder)
  } catch (error) {
    if (!existsSync(folder)) throw error
  } finally {
    rmSync(scratch, { recursive: true, force: true })
  }
  return folder
}

/** The path of a Node that is new enough. */
function modernNode() {
  if (isModernNode) return process.execPath
  const folder = cached('node-24', (prefix) => {
    console.error(`This needs Node 22.19 or newer. Fetching Node 24 with micromamba, once, into ${cacheDir}`)
    const args = ['create', '--yes', '--quiet', '--prefix', prefix, '--channel', 'conda-forge', 'nodejs=24']
    const { error, status } = spawnSync('micromamba', args, { stdio: ['ignore', 2, 2] })
    if (status === 0) return
    const cause = error ? 'micromamba is not installed' : 'micromamba could not fetch one'
    throw new Error(`Node ${process.versions.node} is too old and ${cause}. Install Node 24 from https://nodejs.org.`)
  })
  console.error(`Using Node 24 from ${folder}`)
  return join(folder, process.platform === 'win32' ? 'node.exe' : 'bin/node')
}

/**
 * Runs Node with these arguments, passes signals on to it, and resolves to its exit code.
 * @param {string[]} args
 * @returns {Promise<number>}
 */
export function runOnModernNode(args) {
  const node = modernNode()
  const env = { ...process.env, PATH: `${dirname(node)}${delimiter}${process.env.PATH}` }
  const child = spawn(node, args, { env, stdio: 'inherit' })
  endWithThisProcess(child)
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => child.kill(signal))
  return new Promise((resolve, reject) => {
    child.on('error', reject)
    child.on('exit', (code, signal) => resolve(code ?? 128 + constants.signals[signal]))
  })
}

/**
 * Runs npm in a folder, with its output on standard error.
 * @param {string[]} args
 * @param {string} cwd
 */
export function npm(args, cwd) {
  const options = { cwd, stdio: ['ignore', 2, 2], shell: process.platform === 'win32' }
  const { status } = spawnSync('npm', [...args, '--no-audit', '--no-fund', '--loglevel=error'], options)
  if (status !== 0) throw new Error(`npm ${args.join(' ')} failed in ${cwd}`)
}
