import { parseArgs } from 'node:util'
import { adminKeyFor } from '../local/data-dir.ts'
import { startEngine } from '../local/engine.ts'

const { values } = parseArgs({
  allowPositionals: true,
  options: { port: { type: 'string', default: '8787' }, data: { type: 'string', default: '.stepward/data' } },
})
const adminKey = adminKeyFor(values.data)
const variables = Object.fromEntries(
  Object.entries(process.env).flatMap(([name, value]) =>
    name.startsWith('STEPWARD_') && value ? [[name, value]] : [],
  ),
)
const { url, miniflare } = await startEngine({ port: Number(values.port), dataDir: values.data, adminKey, variables })
setInterval(async () => (await miniflare.getWorker()).scheduled(), 60_000)
console.log(`Stepward is listening on ${url}`)
