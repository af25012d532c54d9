import { Client } from 'stepward'
import { OBJECT_KINDS } from '../../src/local/engine.ts'
import { behindDelay } from '../harness/delay.ts'
import type { Scope } from '../harness/scope.ts'
import { startWorkerd, type Workerd } from '../harness/workerd.ts'

export const KEY = 'the-admin-key-of-the-stepward-benchmark'

export interface EngineOptions {
  /** Count what is billed. That costs time, so no target is timed on a metered engine. */
  metered?: boolean
  inspect?: boolean
}

export interface WorkerOptions {
  concurrency?: number
  /** Added each way between the worker and the engine. */
  delayMs?: number
  /** The module that exports `WORKFLOWS`. */
  module?: URL
}

export type DeploymentOptions = EngineOptions & WorkerOptions

export interface Deployment extends Workerd {
  client: Client
  /** Resolves to the output of a run, whose version is pinned as the SDK pins a workflow object's. */
  run(definitionId: string, input?: unknown): Promise<unknown>
}

export async function startEngine(scope: Scope, { metered, inspect }: EngineOptions = {}): Promise<Deployment> {
  const workerd = await startWorkerd(scope, {
    entry: metered ? 'bench/workerd/metered.ts' : 'src/cloudflare/index.ts',
    objects: OBJECT_KINDS,
    env: { DEFINITIONS: { type: 'kv' }, STEPWARD_ADMIN_KEY: { type: 'text', value: KEY } },
    inspect,
  })
  const client = new Client({ url: workerd.url, key: KEY })
  return {
    ...workerd,
    client,
    run: async (definitionId, input) => (await client.runs.startAndWait({ definitionId, version: 1, input })).output,
  }
}

export async function startWorker(scope: Scope, engineUrl: string, options: WorkerOptions = {}): Promise<void> {
  const { concurrency = 256, delayMs, module = new URL('workflows.ts', import.meta.url) } = options
  const url = delayMs ? await behindDelay(scope, engineUrl, delayMs) : engineUrl
  await scope.node(new URL('worker.ts', import.meta.url), module.href, url, KEY, String(concurrency))
}

/** An engine in workerd and a worker in a process of its own, for a client in this one. */
export async function deploy(scope: Scope, options: DeploymentOptions = {}): Promise<Deployment> {
  const deployment = await startEngine(scope, options)
  await startWorker(scope, deployment.url, options)
  return deployment
}
