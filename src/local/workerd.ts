/** What holds for Cloudflare's runtime on this machine, whether Miniflare or wrangler starts it. */
import type { ChildProcess } from 'node:child_process'
import { subscribe, unsubscribe } from 'node:diagnostics_channel'
import { once } from 'node:events'
import { type AddressInfo, createServer } from 'node:net'
import { basename } from 'node:path'
import { endWithThisProcess } from '../../bin/child-lifetime.js'

export const LOOPBACK = '127.0.0.1'

export async function freePort(): Promise<number> {
  const probe = createServer().listen(0, LOOPBACK)
  await once(probe, 'listening')
  const { port } = probe.address() as AddressInfo
  await once(probe.close(), 'close')
  return port
}

/** Where workerd keeps the runs' alarms, within Miniflare's folder. It opens the file as it starts. */
export const alarmsFile = (workerName: string): string => `do/${workerName}-Run/metadata.sqlite`

/** Node announces a child before it calls this method, and wrangler has no option for workerd's environment. */
interface Unspawned extends ChildProcess {
  spawn(options: { file: string; envPairs?: string[] }): unknown
}

function onChildProcess(message: unknown): void {
  const { process: child } = message as { process: Unspawned }
  const spawn = child.spawn.bind(child)
  child.spawn = (options) => {
    if (basename(options.file, '.exe') !== 'workerd') return spawn(options)
    child.once('spawn', () => endWithThisProcess(child))
    // Or workerd would send the collector spans of its own, with whole addresses, such as that of a Slack webhook.
    return spawn({ ...options, envPairs: options.envPairs?.filter((pair) => !pair.startsWith('OTEL_')) })
  }
}

/** Miniflare keeps its workerd to itself, and starts another after a crash, so each is met as Node makes it. */
export function superviseRuntimes(): void {
  unsubscribe('child_process', onChildProcess)
  subscribe('child_process', onChildProcess)
}
