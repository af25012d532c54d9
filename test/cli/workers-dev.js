// Loaded before the command under test. It leads a Worker's address to its stand-in, and lets no request leave this machine.
import { readFileSync } from 'node:fs'

const realFetch = globalThis.fetch
globalThis.fetch = async (target, init) => {
  const { hostname, pathname, search } = new URL(target.url ?? target)
  if (hostname === '127.0.0.1') return realFetch(target, init)
  const origin = JSON.parse(readFileSync(process.env.WORKER_ORIGINS, 'utf8'))[hostname]
  if (!origin) throw new Error(`nothing stands in for ${hostname}`)
  return realFetch(origin + pathname + search, init)
}
