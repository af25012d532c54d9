import { inspect } from 'node:util'
import { redactText } from '../common/redact-text.ts'
import { Worker } from '../sdk/poll/worker.ts'
import { connect, type RemoteOptions } from './connection.ts'
import { EXIT } from './failure.ts'
import { checkDefinition } from './files/definitions.ts'
import { loadWorkflows } from './files/module.ts'
import { note, print, warn } from './terminal.ts'

/** npm and the terminal may each pass on the same Ctrl-C. */
const SAME_SIGNAL_MS = 1_000

/** After an uncaught exception the process may be unsound, so the bodies that have begun get only this long. */
const GRACE_AFTER_CRASH_MS = 25_000

function warnOf(what: string, thrown: unknown): void {
  warn(`${what}:`)
  for (const line of redactText(inspect(thrown)).split('\n')) note(`  ${line}`)
}

interface WorkOptions extends RemoteOptions {
  concurrency?: number
  pools?: string[]
  current?: boolean
}

/** Serves until a signal, and then finishes the bodies that have begun. */
export async function work(file: string, options: WorkOptions): Promise<void> {
  const { client, url } = connect(options)
  const { workflows, definitions } = await loadWorkflows(file)
  definitions.forEach(checkDefinition)
  const onError = (error: Error): void => warn(error.message)
  const worker = new Worker(client, {
    concurrency: options.concurrency,
    pools: options.pools,
    env: process.env,
    onError,
  })
  const serving = worker.register(...workflows).serve()

  let stoppingSince: number | undefined
  const onSignal = (): void => {
    if (stoppingSince === undefined) void worker.stop()
    else if (Date.now() - stoppingSince > SAME_SIGNAL_MS) process.exit(EXIT.other)
    stoppingSince ??= Date.now()
    setTimeout(note, SAME_SIGNAL_MS, 'Finishing the steps that have begun. Press Ctrl-C again to abandon them.').unref()
  }
  process.on('SIGINT', onSignal).on('SIGTERM', onSignal)
  // By default Node would end the process, and with it every other run's step.
  process.on('unhandledRejection', (reason) => warnOf('a promise was rejected, and nothing awaited it', reason))
  process.on('uncaughtException', (error) => {
    if (process.exitCode) return
    warnOf('an exception was not caught, so the worker finishes the steps that have begun and exits', error)
    process.exitCode = EXIT.other
    void worker.stop({ graceMs: GRACE_AFTER_CRASH_MS })
  })

  await Promise.race([serving, worker.ready()])
  if (stoppingSince !== undefined) return serving
  const names: string[] = []
  for (const workflow of workflows) {
    const version = await client['~internals'].versions.of(workflow)
    if (options.current) await client.definitions.setCurrent(workflow.id, version)
    names.push(`${workflow.id} v${version}`)
  }
  print(`Serving ${names.join(', ')} for ${url}`)
  await serving
}
