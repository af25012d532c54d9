import { type SpawnOptions, spawn } from 'node:child_process'
import { once } from 'node:events'
import { text } from 'node:stream/consumers'

/** The tests' environment without the settings of whoever runs them. */
export const CLEAN_ENV = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(STEPWARD_|CLOUDFLARE_|FORCE_COLOR$)/.test(name)),
)

/** Runs a program to its end. */
export async function runCommand(command: string, args: string[], options: SpawnOptions & { input?: string } = {}) {
  const child = spawn(command, args, { env: CLEAN_ENV, ...options, stdio: 'pipe' })
  child.stdin.end(options.input)
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')])
  return { code, stdout, stderr }
}
