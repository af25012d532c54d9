import { DOCTOR_PROJECT } from '../../wire/deployment.ts'
import { deleteDefinition } from '../definitions/delete.ts'
import type { Handlers } from '../http/route.ts'
import { sweepEnabledAt } from '../sweep/enable.ts'
import { deploymentOf } from './client.ts'
import { checkKv } from './kv-check.ts'

const timeText = (ms: number): string => new Date(ms).toISOString()

export const deploymentHandlers = {
  getDeployment: {
    summary: "Show where the deployment's objects are, and when its Cron Trigger last ran the sweep",
    access: ['read'],
    async handle({ platform }) {
      const now = platform.now()
      const { jurisdiction, sweep } = await deploymentOf(platform).read()
      const since = (await sweepEnabledAt(platform).catch(platform.logFault)) ?? now
      return {
        ...platform.placement?.read(),
        has_data: jurisdiction !== undefined,
        first_request_at: timeText(since),
        now: timeText(now),
        last_sweep: sweep && { at: timeText(sweep.at), error: sweep.error },
      }
    },
  },
  checkKv: {
    summary: 'Write a value to KV, read it and delete it, for stepward doctor',
    access: 'deployment',
    handle: ({ platform }) => checkKv(platform),
  },
  deleteDoctorDefinition: {
    summary: `Delete a definition of the project ${DOCTOR_PROJECT}, for stepward doctor`,
    access: 'deployment',
    async handle({ platform, params }) {
      await deleteDefinition(platform, DOCTOR_PROJECT, params.definition_id)
      return { deleted: true }
    },
  },
} satisfies Partial<Handlers>
