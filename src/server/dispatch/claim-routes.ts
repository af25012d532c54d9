import { Refusal } from '../../common/errors.ts'
import { refusalAt } from '../../common/field-path.ts'
import type { DefinitionDocument } from '../../definition/types.ts'
import { DEFAULT_LEASE_MS } from '../../wire/steps.ts'
import { addWarnings, publishDefinitions } from '../definitions/client.ts'
import { relocate } from '../http/answers.ts'
import { checkedDocument } from '../http/inputs.ts'
import type { Call, Handlers } from '../http/route.ts'
import { takeProject } from '../http/serve.ts'
import { allowedDocument, narrowClaim } from '../projects/key-limits.ts'
import { claimLeases, withdrawClaims } from './claims.ts'
import { report } from './reports.ts'

async function registeredDocument(
  { caller, project }: Call,
  value: object,
  index: number,
): Promise<DefinitionDocument> {
  try {
    const named = takeProject(value) ?? project
    if (named !== project) throw refusalAt(['project'], `is "${named}", but the worker is in project "${project}"`)
    return await allowedDocument(caller, project, checkedDocument(value))
  } catch (fault) {
    if (!(fault instanceof Refusal)) throw fault
    const { error, message, field } = relocate(fault.body, ['definitions', index])
    throw new Refusal(error, message, { field })
  }
}

export const claimHandlers = {
  registerWorker: {
    summary: "Store a worker's definitions: all of them, or none if one is refused",
    access: ['worker'],
    limits: 'refuses',
    envelope: 3,
    async handle(call) {
      const { platform, project, body } = call
      const documents: DefinitionDocument[] = []
      for (const [index, value] of body.definitions.entries())
        documents.push(await registeredDocument(call, value, index))
      return {
        worker_id: body.worker_id,
        registered: await addWarnings(platform, project, await publishDefinitions(platform, project, documents)),
        lease_ttl_ms: DEFAULT_LEASE_MS,
        heartbeat_ms: DEFAULT_LEASE_MS / 3,
      }
    },
  },
  claimSteps: {
    summary: 'Lease steps that are ready, waiting up to wait_ms for the first',
    access: ['worker'],
    limits: 'refuses',
    async handle({ caller, project, body, authorizeAgain }) {
      const leases = await claimLeases(caller, { ...narrowClaim(caller, body), project })
      if (caller.project === undefined || leases.length === 0) return { leases }
      // A claim may wait for longer than a revoked key is allowed to go on working.
      await authorizeAgain().catch(async (error: unknown) => {
        await report(caller, { items: leases.map(({ lease_id }) => ({ lease_id, type: 'release' })) })
        throw error
      })
      return { leases }
    },
  },
  withdrawClaims: {
    summary: "End a worker's open claims",
    access: ['worker'],
    limits: 'unaffected',
    async handle({ caller, project, body }) {
      await withdrawClaims(caller, { ...body, project })
      return { ok: true }
    },
  },
} satisfies Partial<Handlers>
