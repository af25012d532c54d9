/** Deletes what a visit stored, and what an earlier one left because it was killed or its engine was broken. */
import { setTimeout } from 'node:timers/promises'
import { ApiError, messageOf } from '../../sdk/errors.ts'
import { DOCTOR_PROJECT } from '../../wire/deployment.ts'
import { counted } from '../views/format.ts'
import { type Checkup, LIFETIME_MS } from './checkup.ts'
import { type Finding, failed, ok } from './findings.ts'

const PATIENCE_MS = 10_000
const ERASE_AGAIN_MS = 250
const CHECK_ID = /^check_[0-9a-f]{12}_/

const isRefusal = (error: unknown, code: string): boolean => error instanceof ApiError && error.code === code
const unlessGone = (error: unknown): Promise<never> | undefined =>
  isRefusal(error, 'not_found') ? undefined : Promise.reject(error)

export async function cleanUp(checkup: Checkup): Promise<Finding> {
  const { admin, id, runIds, workflows } = checkup
  const { connection } = admin['~internals']
  const signal = AbortSignal.timeout(PATIENCE_MS)
  const errors: unknown[] = []
  // One thing that cannot be found or deleted must not keep the rest.
  const noteError = (error: unknown): undefined => void errors.push(error)

  const [status, runs, definitions, keys] = await Promise.all([
    admin.deployment({ signal }).catch(noteError),
    admin.runs.list({ signal }).catch(noteError),
    admin.definitions.list({ signal }).catch(noteError),
    admin.keys.list({ signal }).catch(noteError),
    checkup.stopWorker(),
  ])
  const isStale = (createdAt: string): boolean => Date.parse(status?.now ?? '') - Date.parse(createdAt) > LIFETIME_MS
  const isLeftOver = (definitionId: string, createdAt: string): boolean =>
    definitionId.startsWith(id) || (CHECK_ID.test(definitionId) && isStale(createdAt))

  const runsLeft = new Set(runIds)
  for (const run of runs?.runs ?? []) if (isLeftOver(run.definition_id, run.created_at)) runsLeft.add(run.run_id)
  const definitionsLeft = new Set(Object.values(workflows).map((workflow) => workflow.id))
  for (const { id, created_at } of definitions ?? []) if (isLeftOver(id, created_at)) definitionsLeft.add(id)
  const keysLeft = new Set(checkup.key ? [checkup.key.key_id] : [])
  for (const { key_id, created_at, expires_at } of keys?.keys ?? [])
    if (expires_at && isStale(created_at)) keysLeft.add(key_id)

  async function eraseRun(run_id: string): Promise<void> {
    await connection.call('cancelRun', { params: { run_id }, body: { project: DOCTOR_PROJECT }, signal })
    // A child ends a moment after its parent.
    const hasNotEnded = (error: unknown) => isRefusal(error, 'conflict') || Promise.reject(error)
    while ((await admin.runs.erase(run_id, { signal }).catch(hasNotEnded)) === true)
      await setTimeout(ERASE_AGAIN_MS, undefined, { signal })
  }
  const deleteAll = (ids: Set<string>, remove: (id: string) => Promise<unknown>) =>
    Promise.all([...ids].map((each) => remove(each).catch(unlessGone).catch(noteError)))
  await Promise.all([
    deleteAll(runsLeft, eraseRun),
    deleteAll(definitionsLeft, (definition_id) =>
      connection.call('deleteDoctorDefinition', { params: { definition_id }, signal }),
    ),
    deleteAll(keysLeft, (keyId) => admin.keys.revoke(keyId, { signal })),
  ])

  if (errors.length === 0) return ok(`Its ${counted(runsLeft.size, 'run')}, its definitions and its key are deleted.`)
  return failed(
    `Something may be left in the project ${DOCTOR_PROJECT}: ${messageOf(errors[0])}`,
    `Once the engine works, and ${LIFETIME_MS / 60_000} minutes have passed, run stepward doctor again. It deletes what is left.`,
  )
}
