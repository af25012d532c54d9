import { join } from 'node:path'
import { ADMIN_KEY_FILE, adminKeyFor } from '../local/data-dir.ts'
import { type Engine, startEngine } from '../local/engine.ts'
import { messageOf } from '../sdk/errors.ts'
import { rememberLocalEngine } from './connection.ts'
import { InputError } from './failure.ts'
import { readModuleText } from './files/source.ts'
import { note, print, printableLines, styled } from './terminal.ts'

/** As often as the Cron Trigger in wrangler.toml. */
const SWEEP_INTERVAL_MS = 60_000

export interface DevOptions {
  port: number
  data: string
  project?: string
}

/** Serves until the process is told to stop. */
export async function dev(file: string | undefined, { port, data, project }: DevOptions): Promise<never> {
  if (file !== undefined) await readModuleText(file)
  const adminKey = adminKeyFor(data)
  const { url, miniflare } = await listen(port, data, adminKey)
  rememberLocalEngine({ port: Number(new URL(url).port), dataDir: data })

  const sweep = async (): Promise<unknown> => (await miniflare.getWorker()).scheduled()
  setInterval(() => sweep().catch((error) => note(`The sweep failed: ${messageOf(error)}`)), SWEEP_INTERVAL_MS)

  // A key from the environment may guard more than this engine, so it is never printed.
  const isOwnKey = !process.env.STEPWARD_ADMIN_KEY
  print(styled('bold', 'Stepward'), ` is listening on ${url}`)
  print(`  dashboard  ${url}/${isOwnKey ? `#key=${adminKey}` : ''}`)
  print(`  admin key  ${isOwnKey ? join(data, ADMIN_KEY_FILE) : '$STEPWARD_ADMIN_KEY'}`)
  print(`  data       ${data}`)

  if (file !== undefined) {
    const { serveAndReload } = await import('./reloading-worker.ts')
    const variables = { STEPWARD_URL: url, STEPWARD_KEY: adminKey, ...(project && { STEPWARD_PROJECT: project }) }
    await serveAndReload(file, data, variables)
  }
  return new Promise(() => {})
}

async function listen(port: number, dataDir: string, adminKey: string): Promise<Engine> {
  const variables = Object.fromEntries(
    Object.entries(process.env).flatMap(([name, value]) =>
      name.startsWith('STEPWARD_') && value ? [[name, value]] : [],
    ),
  )
  const log = (line: string): void => console.error(printableLines(line))
  try {
    return await startEngine({ port, dataDir, adminKey, variables, log })
  } catch (error) {
    if (!/address already in use/i.test(messageOf(error))) throw error
    throw new InputError(`Port ${port} is in use. Stop what is listening there, or pass another --port.`)
  }
}
