import { WORKER_NAME } from '../../src/local/engine.ts'
import type { Scope } from '../harness/scope.ts'
import { startWorkerd } from '../harness/workerd.ts'
import { appAt, type System } from './system.ts'

/** Cloudflare Workflows' local engine. Its steps run inside workerd, with no worker to reach. */
export async function start(scope: Scope): Promise<System> {
  const { url } = await startWorkerd(scope, {
    entry: 'bench/workerd/workflows.ts',
    env: { BENCH: { type: 'workflow', name: 'bench', worker: WORKER_NAME, exportName: 'Bench' } },
  })
  return appAt(url)
}
