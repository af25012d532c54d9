import { setTimeout as pause } from 'node:timers/promises'
import type { Client, Start } from 'stepward'
import { createTestEngine } from 'stepward/testing'
import type { Scope } from '../harness/scope.ts'
import { deploy } from '../stepward/deployment.ts'
import { commandDriver, type Driver, httpDriver, sdkDriver } from './drivers.ts'
import { WORKFLOWS } from './workflows.ts'

/** Longer than a list takes to show a run, and than a new run takes to reach its wait. */
const SETTLE_MS = 1_200

/** An engine with a worker, and the interfaces that reach it. */
export interface Site {
  /** For setting a measurement up. */
  client: Client
  drivers: Driver[]
  settle(): Promise<unknown>
}

export async function workerdSite(scope: Scope, metered = false): Promise<Site & { url: string }> {
  const { url, client } = await deploy(scope, { metered, module: new URL('workflows.ts', import.meta.url) })
  const drivers = [httpDriver(url), sdkDriver('SDK', client), commandDriver(url, scope.folder())]
  return { url, client, drivers, settle: () => pause(SETTLE_MS) }
}

export async function kitSite(scope: Scope): Promise<Site> {
  const engine = await createTestEngine({ workflows: WORKFLOWS })
  scope.defer(() => engine.stop())
  return {
    client: engine.client,
    drivers: [sdkDriver('test kit', engine.client)],
    settle: () => engine.advance(SETTLE_MS),
  }
}

export const START_BATCH = 50

/** Resolves to the runs' ids. One batch follows another, so the runs are in order but for that within a batch. */
export async function startAll({ runs }: Client, starts: Start[]): Promise<string[]> {
  const ids: string[] = []
  for (let from = 0; from < starts.length; from += START_BATCH) {
    for (const run of (await runs.startBatch(starts.slice(from, from + START_BATCH))).runs) {
      if (!('status' in run)) throw new Error(run.message)
      ids.push(run.run_id)
    }
  }
  return ids
}
