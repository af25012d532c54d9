import { spawnSync } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { makePrivateFolder, newAdminKey } from '../local/data-dir.ts'
import { requireFor } from '../local/tools.ts'
import { holdsOwnCode, readWranglerConfig, type WranglerConfig, type WranglerTarget } from '../local/wrangler-config.ts'
import { checkedUrl, LOCAL_FOLDER } from './connection.ts'
import { checkLiveRuns, publishRelease } from './deploy-checks.ts'
import { InputError } from './failure.ts'
import { note } from './terminal.ts'

const SECRET = 'STEPWARD_ADMIN_KEY'
const SHORTEST_KEY = 32

export interface DeployOptions extends WranglerTarget {
  name?: string
  dryRun?: boolean
  force?: boolean
  url?: string
}

/** `wrangler deploy`, between a check of the live runs and the publishing of the release. */
export async function deploy(options: DeployOptions): Promise<void> {
  const config = readWranglerConfig(options)
  refusePlainKey(config)
  if (!holdsOwnCode(config)) return void upload(options)

  const url = options.url ? checkedUrl(options.url) : undefined
  const key = process.env.STEPWARD_KEY?.trim() || process.env[SECRET]?.trim()
  const { exitCode, code } = await checkLiveRuns({ url, key }, options)
  if (exitCode !== undefined && !options.force) {
    process.exitCode = exitCode
    return note('Nothing was deployed. To deploy all the same, add --force.')
  }
  const newKey = upload(options)
  if (!options.dryRun) await publishRelease({ url, key: newKey ?? key }, code)
}

/** Also sets the admin secret if the Worker has none, and then returns it. Until it has, the API refuses everything. */
function upload(options: DeployOptions): string | undefined {
  const script = join(dirname(requireFor('wrangler').resolve('wrangler/package.json')), 'bin/wrangler.js')
  const target = (['config', 'env', 'name'] as const).flatMap((flag) =>
    options[flag] === undefined ? [] : [`--${flag}=${options[flag]}`],
  )
  const wrangler = (args: string[], stdout: 'inherit' | 'pipe', input?: string): string => {
    const stdio = [input === undefined ? 'inherit' : 'pipe', stdout, 'inherit'] as const
    const result = spawnSync(process.execPath, [script, ...args, ...target], {
      env: { WRANGLER_SEND_METRICS: 'false', ...process.env },
      input,
      stdio: [...stdio],
      encoding: 'utf8',
    })
    if (result.status !== 0) throw new Error(`wrangler ${args.join(' ')} failed. Fix what it reports and deploy again.`)
    return result.stdout
  }

  wrangler(options.dryRun ? ['deploy', '--dry-run'] : ['deploy'], 'inherit')
  if (options.dryRun) return undefined
  // Only a list that can be read proves the secret missing. Replacing it by mistake would lock every worker out.
  const listing = wrangler(['secret', 'list', '--format=json'], 'pipe')
  const secrets: { name: string }[] = JSON.parse(listing.slice(listing.search(/^\[/m)))
  if (secrets.some(({ name }) => name === SECRET)) return undefined
  const key = firstAdminKey()
  wrangler(['secret', 'put', SECRET], 'inherit', key)
  return key
}

/** A variable would replace the secret of the same name, and show the key to everyone who can see the Worker. */
function refusePlainKey({ vars, configPath }: WranglerConfig): void {
  if (!Object.hasOwn(vars, SECRET)) return
  const advice = `Remove it, and keep a new key as a secret: npx wrangler secret put ${SECRET}`
  throw new InputError(`${SECRET} is under [vars], which are plain text. ${advice}`, { file: configPath })
}

/** A new key is saved before it is set, because Cloudflare never shows a secret again. */
function firstAdminKey(): string {
  const given = process.env[SECRET]
  if (given && given.length < SHORTEST_KEY) {
    const advice = 'Unset it to have one made, and deploy again.'
    throw new InputError(`${SECRET} has ${given.length} characters; a deployment needs ${SHORTEST_KEY}. ${advice}`)
  }
  if (given) return given
  if (process.env.CI) {
    throw new InputError(
      `The Worker has no admin key, and one made in CI would be lost. Set ${SECRET} and deploy again.`,
    )
  }
  const key = newAdminKey()
  const path = join(LOCAL_FOLDER, `deployed-admin-key-${Date.now()}`)
  makePrivateFolder(LOCAL_FOLDER)
  writeFileSync(path, `${key}\n`, { mode: 0o600, flag: 'wx' })
  note(`The new admin key is in ${path}. Move it to your secret store; it cannot be read back.`)
  return key
}
