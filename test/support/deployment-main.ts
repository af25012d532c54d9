// `node deployment-main.ts <folder> <port>` runs the Worker in that folder until it is killed.
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { startEngine } from '../../src/local/engine.ts'
import { ADMIN_KEY } from './http.ts'

const [folder = '', port] = process.argv.slice(2)
const bundle = readFileSync(join(folder, 'worker.js'), 'utf8')
const { url } = await startEngine({ bundle, port: Number(port), dataDir: join(folder, 'data'), adminKey: ADMIN_KEY })
console.log(`serving ${url}`)
