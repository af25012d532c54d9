import { execFileSync } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { chownSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { freePort } from '../harness/ports.ts'
import type { Scope } from '../harness/scope.ts'
import { appAt, type System } from '../systems/system.ts'
import { IS_ROOT, postgresProgram } from './prepare.ts'

const NOBODY = 65_534

/** On PostgreSQL with its stock settings. Steps run inside the app, which also starts the workflows: its fastest way. */
export async function start(scope: Scope): Promise<System> {
  const cwd = scope.folder()
  const options = IS_ROOT ? { cwd, uid: NOBODY, gid: NOBODY } : { cwd }
  if (IS_ROOT) chownSync(cwd, NOBODY, NOBODY)
  const password = randomUUID()
  writeFileSync(join(cwd, 'password'), password)
  const init = ['--pgdata=data', '--username=bench', '--pwfile=password', '--auth=scram-sha-256', '--no-locale']
  execFileSync(postgresProgram('initdb'), [...init, '--encoding=UTF8'], options)
  const port = await freePort()
  const args = ['-D', 'data', '-h', '127.0.0.1', '-p', port, '-k', cwd]
  // Its children leave the process group, so it must be asked to stop them.
  await scope.spawn(postgresProgram('postgres'), args, options, 'SIGQUIT').printed(/ready to accept connections/)
  const database = `postgresql://bench:${password}@127.0.0.1:${port}/bench`
  return appAt(await scope.node(new URL('dbos-app.ts', import.meta.url), database))
}
