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

function onChildProcess(message: unknown): void {
  const { process: child } = message as { process: ChildProcess }
  child.once('spawn', () => {
    if (basename(child.spawnfile) === 'workerd') endWithThisProcess(child)
  })
}

/** Miniflare keeps its workerd to itself, and starts another after a crash, so each is met as Node makes it. */
export function endRuntimesWithThisProcess(): void {
  unsubscribe('child_process', onChildProcess)
  subscribe('child_process', onChildProcess)
}
