import { cpSync, existsSync, readdirSync, readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { buffer } from 'node:stream/consumers'
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest'
import { unstable_readConfig } from 'wrangler'
import { deployedName } from '../../src/cloudflare/names.ts'
import { COMPATIBILITY_DATE, OBJECT_KINDS } from '../../src/local/engine.ts'
import { OBJECT_CLASSES } from '../../src/server/objects.ts'
import { ROOT } from '../support/files.ts'
import { makeProject } from './project.ts'

const { cwd, env, write, stepward, succeed, json, spawn } = await makeProject()

/** As much of Cloudflare's API as wrangler calls in a deploy, on loopback. */
const account = { script: undefined as string | undefined, namespaces: [], secrets: [], crons: [] }

function answer(route: string, body: string) {
  if (route === 'POST /storage/kv/namespaces') {
    account.namespaces.push({ id: 'kv1', ...JSON.parse(body) })
    return account.namespaces[0]
  }
  if (route === 'GET /storage/kv/namespaces') return account.namespaces
  if (route === 'GET /workers/subdomain') return { subdomain: 'example' }
  if (route === 'PUT /workers/scripts/shop') account.script = body
  if (!account.script) return undefined
  if (route.endsWith('/schedules')) account.crons = JSON.parse(body)
  if (route === 'PUT /workers/scripts/shop/secrets') account.secrets.push(JSON.parse(body))
  if (route === 'GET /workers/scripts/shop/secrets') return account.secrets.map(({ name, type }) => ({ name, type }))
  return {
    id: 'shop',
    subdomain: { enabled: true },
    deployments: [],
    bindings: [{ type: 'kv_namespace', name: 'DEFINITIONS', namespace_id: 'kv1' }],
    default_environment: { script: { tag: 'tag', last_deployed_from: 'wrangler' } },
  }
}

const cloudflare = createServer(async (request, response) => {
  const path = request.url.replace(/^\/accounts\/\w+|\?.*/g, '')
  const result = answer(`${request.method} ${path}`, String(await buffer(request)))
  const errors = result ? [] : [{ code: 10007, message: 'no such Worker' }]
  response.writeHead(result ? 200 : 404).end(JSON.stringify({ success: Boolean(result), errors, messages: [], result }))
})
await new Promise((listening) => cloudflare.listen(0, '127.0.0.1', listening))
afterAll(() => void cloudflare.close())

Object.assign(env, {
  CLOUDFLARE_API_BASE_URL: `http://127.0.0.1:${cloudflare.address().port}`,
  CLOUDFLARE_API_TOKEN: 'for-the-mock',
  CLOUDFLARE_ACCOUNT_ID: 'mock',
  XDG_CONFIG_HOME: join(cwd, '.config'),
  CI: '',
  WRANGLER_HIDE_BANNER: 'true',
  WRANGLER_SEND_ERROR_REPORTS: 'false',
})

test('wrangler.toml and the local engine agree with the server', () => {
  const config = unstable_readConfig({ config: join(ROOT, 'wrangler.toml') })
  const kinds = [...new Set(Object.keys(OBJECT_CLASSES).map((kind) => deployedName(kind, '')[0]))].sort()
  expect(OBJECT_KINDS.toSorted()).toEqual(kinds)
  expect(Object.keys(config.exports).sort()).toEqual(kinds)
  expect(config.durable_objects.bindings).toEqual(OBJECT_KINDS.map((name) => ({ name, class_name: name })))
  expect(config.compatibility_date).toBe(COMPATIBILITY_DATE)
})

test('init overwrites nothing', async () => {
  expect((await stepward('init shop')).code).toBe(0)
  expect(existsSync(join(cwd, 'shop/vendor/stepward-0.1.0.tgz'))).toBe(true)
  expect(await stepward('init shop')).toMatchObject({ code: 2, stderr: expect.stringContaining('already has') })
})

test('an admin key under [vars] is refused before anything is uploaded', async () => {
  const toml = readFileSync(join(cwd, 'shop/wrangler.toml'), 'utf8')
  write('shop/plain.toml', `${toml}STEPWARD_ADMIN_KEY = "in-plain-text"\n`)
  const { code, stderr } = await stepward('deploy --config shop/plain.toml')
  expect([code, account.script]).toEqual([2, undefined])
  expect(stderr).toContain('STEPWARD_ADMIN_KEY is under [vars]')
})

test('the first deploy makes the namespace and the admin secret, and the second keeps them', async () => {
  const first = await stepward('deploy --config shop/wrangler.toml')
  expect(first.code, first.stderr).toBe(0)
  const [saved] = readdirSync(join(cwd, '.stepward')).filter((name) => name.startsWith('deployed-admin-key'))
  const key = readFileSync(join(cwd, '.stepward', saved), 'utf8').trim()
  expect(account.secrets).toEqual([{ name: 'STEPWARD_ADMIN_KEY', text: key, type: 'secret_text' }])
  expect(first.stdout + first.stderr).not.toContain(key)
  expect(first.stderr).toContain("Live runs were not checked against the new code: the engine's URL is not known")
  const localKey = readFileSync(join(cwd, 'shop/.dev.vars'), 'utf8').trim().split('=')[1]
  expect([account.script.includes('wait_event'), account.script.includes(localKey)]).toEqual([true, false])
  expect(account.script).toContain('"namespace_id":"kv1"')
  expect(account.crons).toEqual([{ cron: '* * * * *' }])

  const second = await stepward('deploy --config shop/wrangler.toml')
  expect(second.code, second.stderr).toBe(0)
  expect([account.secrets.length, account.namespaces.length]).toEqual([1, 1])
})

test('in CI no admin key is made, since it would go with the machine', async () => {
  account.secrets = []
  const { code, stderr } = await stepward('deploy --config shop/wrangler.toml', { env: { CI: 'true' } })
  expect([code, account.secrets]).toEqual([2, []])
  expect(stderr).toContain('Set STEPWARD_ADMIN_KEY')
})

test('a project whose Worker is the engine alone deploys with no check', async () => {
  cpSync(join(ROOT, 'test/cli/released-project'), join(cwd, 'released'), { recursive: true })
  const { code, stderr } = await stepward('deploy --dry-run --config released/wrangler.toml')
  expect([code, stderr]).toEqual([0, expect.not.stringContaining('Live runs')])
})

describe('with a live run', () => {
  const read = (file) => readFileSync(join(cwd, file), 'utf8')
  const deploy = (flags = '', variables = {}) =>
    stepward(`deploy --config shop/wrangler.toml ${flags}`.trim(), { env: { ...deployed, ...variables } })
  let deployed = {}
  let runId = ''

  // A copy of the project, served on this machine, stands in for the deployed Worker.
  beforeAll(async () => {
    account.secrets = [{ name: 'STEPWARD_ADMIN_KEY' }]
    cpSync(join(cwd, 'shop'), join(cwd, 'live'), { recursive: true })
    const live = spawn('dev --config live/wrangler.toml --port 0')
    const [, url, key] = await live.printed(/dashboard +(\S+)\/#key=(\w+)/)
    deployed = { STEPWARD_URL: url, STEPWARD_KEY: key }
    runId = await succeed(['run', 'order', '--input', '{"id": "A-1", "amount": 400}'])
    await vi.waitFor(async () => expect(await succeed('runs')).toContain(runId), 20_000)
    write(
      'shop/workflows.ts',
      read('shop/workflows.ts').replace("'charge'", "'pay'").replace('steps.charge', 'steps.pay'),
    )
  })

  test('code that would strand it is not uploaded, and the run is named', async () => {
    const before = account.script
    const { code, stderr } = await deploy()
    expect([code, account.script === before]).toEqual([5, true])
    expect(stderr).toMatch(new RegExp(`lacks charge[^]*${runId}[^]*--force`))
    expect(await json('definitions')).toMatchObject([{ version: 1 }])
  })

  test('a wrong key stops the deploy, and so does a Worker that cannot start', async () => {
    expect(await deploy('', { STEPWARD_KEY: 'wrong' })).toMatchObject({ code: 4 })
    const engine = read('shop/engine.ts')
    onTestFinished(() => write('shop/engine.ts', engine))
    write('shop/engine.ts', `${engine}\nthrow new Error('at the top')`)
    expect(await deploy()).toMatchObject({ code: 7, stderr: expect.stringContaining('at the top') })
  })

  test('an engine from before the check is named as the reason, and the deploy goes on', async () => {
    const older = createServer((request, response) => {
      const body = request.url === '/healthz' ? { ok: true } : { error: 'not_found', message: 'There is no route.' }
      response.writeHead(body.ok ? 200 : 404).end(JSON.stringify(body))
    })
    await new Promise((listening) => older.listen(0, '127.0.0.1', listening))
    onTestFinished(() => void older.close())
    const { code, stderr } = await deploy(`--dry-run --url http://127.0.0.1:${older.address().port}`)
    expect([code, stderr]).toEqual([0, expect.stringContaining('is older than this check')])
  })

  test('--force deploys, and shows the new release with its problems', async () => {
    const schedules = "schedules: { nightly: { definitionId: 'order', cron: 'never' } }"
    write('shop/engine.ts', read('shop/engine.ts').replace('[order]', `[order], ${schedules}`))
    const before = account.script
    const deploying = deploy('--force')
    await expect.poll(() => account.script !== before, { timeout: 40_000 }).toBe(true)
    for (const file of ['engine.ts', 'workflows.ts']) write(`live/${file}`, read(`shop/${file}`))
    const { code, stdout, stderr } = await deploying
    expect([code, stdout]).toEqual([0, expect.stringContaining('Published order v2')])
    expect(stderr).toContain('The schedule "nightly" was not published')
  })
})
