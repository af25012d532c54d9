import { type ChildProcess, spawn } from 'node:child_process'
import { basename, dirname, join, resolve, sep } from 'node:path'
import { watch } from 'chokidar'
import { endWithThisProcess } from '../../bin/child-lifetime.js'
import { PACKAGE_ROOT } from '../local/package.ts'
import { messageOf } from '../sdk/errors.ts'
import { isModule } from './files/source.ts'
import { note, styled } from './terminal.ts'

/** Editors save in several steps, and formatters save again. */
const SETTLE_MS = 100

/** Runs `stepward worker FILE`, and again whenever code in the project is saved. */
export async function serveAndReload(file: string, dataDir: string, variables: Record<string, string>): Promise<void> {
  let current: ChildProcess | undefined

  function start(): void {
    // The old worker finishes the bodies it has begun while the new one takes the new work.
    current?.kill('SIGTERM')
    const args = [join(PACKAGE_ROOT, 'dist/cli.js'), 'worker', '--current', '--', file]
    const worker = spawn(process.execPath, args, { env: { ...process.env, ...variables }, stdio: 'inherit' })
    current = worker
    // The engine goes down with this process, so a worker could not report any more.
    endWithThisProcess(worker)
    worker.on('exit', () => {
      if (worker === current) note(styled('yellow', 'The worker has stopped. Save a file to start it again.'))
    })
  }

  const path = resolve(file)
  const root = path.startsWith(process.cwd() + sep) ? process.cwd() : dirname(path)
  const watcher = watch(root, {
    ignoreInitial: true,
    ignorePermissionErrors: true,
    ignored: (candidate, stats) => {
      if (`${path}${sep}`.startsWith(resolve(candidate) + sep)) return false
      const isData = resolve(candidate) === resolve(dataDir) || (stats?.isFile() === true && !isModule(candidate))
      return isData || /^(\.|node_modules$)/.test(basename(candidate))
    },
  })
  let settling: NodeJS.Timeout | undefined
  watcher.on('error', (error) => note(`Saved files may go unnoticed: ${messageOf(error)}`))
  watcher.on('all', (event, changed) => {
    if (event.endsWith('Dir')) return
    clearTimeout(settling)
    settling = setTimeout(() => {
      note(styled('dim', `${basename(changed)} changed; reloading`))
      start()
    }, SETTLE_MS)
  })
  await new Promise<void>((ready) => watcher.once('ready', ready))
  start()
}
