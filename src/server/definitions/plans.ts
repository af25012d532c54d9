import { Plan } from '../../definition/plan.ts'
import type { DefinitionBody } from '../../definition/types.ts'
import type { Platform } from '../platform/ports.ts'
import { resolveDefinition } from './client.ts'

const plans = new WeakMap<DefinitionBody, Plan>()

export function planOf(body: DefinitionBody): Plan {
  const plan = plans.get(body) ?? new Plan(body)
  plans.set(body, plan)
  return plan
}

export async function planOfVersion(platform: Platform, project: string, id: string, version: number): Promise<Plan> {
  return planOf((await resolveDefinition(platform, project, id, version)).body)
}
