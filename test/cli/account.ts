/** As much of Cloudflare's API as wrangler calls in a deploy, on loopback. What is uploaded runs in workerd, with the bindings it came with. */
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { afterAll } from 'vitest'
import { startWorker } from '../deployment/worker.ts'
import { type LoopbackCall, listenOnLoopback } from '../support/loopback.ts'

const refusal = { success: false, errors: [{ code: 10007, message: 'no such Worker' }], messages: [] }

export async function mockAccount(folder: string) {
  const namespaces = []
  const workers = {}
  const originsFile = join(folder, 'origins.json')

  async function restart(name: string) {
    const worker = workers[name]
    const ofType = (type) => worker.metadata.bindings.filter((binding) => binding.type === type)
    await worker.live?.stop()
    worker.live = await startWorker(join(folder, 'cloudflare'), {
      name,
      bundle: worker.script,
      bound: ofType('durable_object_namespace').map(({ name }) => name),
      kv: worker.kv !== undefined,
      variables: {
        STEPWARD_ADMIN_KEY: undefined,
        ...Object.fromEntries([...ofType('plain_text'), ...worker.secrets].map(({ name, text }) => [name, text])),
      },
    })
    const origins = Object.entries(workers).map(([name, { live }]) => [`${name}.example.workers.dev`, live?.url])
    writeFileSync(originsFile, JSON.stringify(Object.fromEntries(origins)))
  }

  async function upload(name: string, { body, headers }: LoopbackCall) {
    const form = await new Response(body, { headers: { 'content-type': headers['content-type'] } }).formData()
    const metadata = JSON.parse(form.get('metadata'))
    const binding = metadata.bindings.find(({ name }) => name === 'DEFINITIONS')
    const kv = binding && (binding.namespace_id ?? workers[name].kv)
    workers[name] = { secrets: [], ...workers[name], metadata, kv, script: await form.get(metadata.main_module).text() }
    await restart(name)
  }

  async function answer(call: LoopbackCall) {
    const route = `${call.method} ${call.url.pathname.replace(/^\/accounts\/\w+/, '')}`
    if (route === 'POST /storage/kv/namespaces')
      return namespaces[namespaces.push({ id: `kv${namespaces.length + 1}`, ...JSON.parse(call.body) }) - 1]
    if (route === 'GET /storage/kv/namespaces') return namespaces
    if (route === 'GET /workers/subdomain') return { subdomain: 'example' }
    const name = /\/workers\/(?:scripts|services|workers)\/([\w-]+)/.exec(route)?.[1]
    if (route === `PUT /workers/scripts/${name}`) await upload(name, call)
    const worker = workers[name]
    if (!worker) return undefined
    if (route.endsWith('/schedules')) worker.crons = JSON.parse(call.body)
    if (route === `GET /workers/scripts/${name}/secrets`)
      return worker.secrets.map(({ name, type }) => ({ name, type }))
    if (route === `PUT /workers/scripts/${name}/secrets`) {
      worker.secrets.push(JSON.parse(call.body))
      await restart(name)
    }
    return {
      id: name,
      subdomain: { enabled: true },
      deployments: [],
      bindings: worker.kv ? [{ type: 'kv_namespace', name: 'DEFINITIONS', namespace_id: worker.kv }] : [],
      default_environment: { script: { tag: 'tag', last_deployed_from: 'wrangler' } },
    }
  }

  const api = await listenOnLoopback(async (call) => {
    const result = await answer(call)
    return result ? { success: true, errors: [], messages: [], result } : Response.json(refusal, { status: 404 })
  })
  afterAll(async () => {
    api.close()
    await Promise.all(Object.values(workers).map(({ live }) => live.stop()))
  })
  writeFileSync(originsFile, '{}')
  return {
    namespaces,
    workers,
    env: {
      CLOUDFLARE_API_BASE_URL: api.url,
      CLOUDFLARE_API_TOKEN: 'for-the-mock',
      CLOUDFLARE_ACCOUNT_ID: 'mock',
      XDG_CONFIG_HOME: join(folder, '.config'),
      CI: '',
      WRANGLER_HIDE_BANNER: 'true',
      WRANGLER_SEND_ERROR_REPORTS: 'false',
      NODE_OPTIONS: `--import=${pathToFileURL(join(import.meta.dirname, 'workers-dev.js'))}`,
      WORKER_ORIGINS: originsFile,
    },
  }
}
