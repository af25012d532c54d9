import type { Scope } from '../harness/scope.ts'
import { type DeploymentOptions, deploy } from '../stepward/deployment.ts'
import { systemOf } from './stepward.ts'
import type { System } from './system.ts'

export async function start(scope: Scope, options: DeploymentOptions): Promise<System> {
  return systemOf(await deploy(scope, { ...options, place: 'embedded' }))
}
