import type { Scope } from '../harness/scope.ts'
import { range } from '../harness/timing.ts'
import { type Deployment, type DeploymentOptions, deploy } from '../stepward/deployment.ts'
import type { System } from './system.ts'

export function systemOf({ client, inspector, run }: Deployment): System {
  return {
    inspector,
    chain: (steps, seed) => run(`chain-${steps}`, seed),
    fanOut: (width) => run('fan-out', range(width)),
    async waiter() {
      const { run_id } = await client.runs.start({ definitionId: 'waiter', version: 1 })
      return {
        result: client.runs.wait(run_id).then(({ output }) => output),
        send: (payload) => client.runs.signal(run_id, { event: 'go', payload }),
      }
    },
  }
}

export async function start(scope: Scope, options: DeploymentOptions): Promise<System> {
  return systemOf(await deploy(scope, options))
}
