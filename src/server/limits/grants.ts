/** Telling runs of the slots that they have been given. */
import type { Platform } from '../platform/ports.ts'
import { type RunCalls, runOf } from '../runs/client.ts'
import { type RunStatuses, type SlotGrant, slotIdOf } from './client.ts'

/** Also learns which are not wanted. Throws if a run does not answer. `own` stands in for the run that is asking. */
export async function admitAll(
  platform: Platform,
  grants: SlotGrant[],
  own?: { runId: string } & Pick<RunCalls, 'admitSteps'>,
): Promise<Required<RunStatuses>> {
  const statuses: Required<RunStatuses> = { running: [], ended: [], declined: [] }
  const admit = async (runId: string): Promise<void> => {
    const given = grants.filter((grant) => grant.runId === runId)
    const requests = given.flatMap(({ request }) => request ?? [])
    const run = runOf(platform, runId)
    const status = requests.length === 0 ? await run.admit() : undefined
    const taken = status ? [] : await (own?.runId === runId ? own : run).admitSteps({ requests })
    for (const grant of given) {
      if (status === 'running' || taken.includes(grant.request ?? 0)) statuses.running.push(grant)
      else if (status === 'declined') statuses.declined.push(grant)
      else statuses.ended.push(slotIdOf(grant))
    }
  }
  await Promise.all([...new Set(grants.map(({ runId }) => runId))].map(admit))
  return statuses
}
