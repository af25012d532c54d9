/**
 * Runs are moved between twins: versions of one definition that differ in the ids of their nodes, in added steps that
 * their guards always skip, and in whether a run that begins on them needs a slot. Such a run must do just what it would have done anyway. So the history is told again with
 * the first ids and without the added steps, and every other check then applies as it stands.
 */
import { Plan } from '../../src/definition/plan.ts'
import type { DefinitionBody, WorkflowNode } from '../../src/definition/types.ts'
import { migrateRun } from '../../src/server/runs/migrations.ts'
import { getRun } from '../../src/server/runs/reads.ts'
import type { JournalEvent, Run } from '../../src/wire/runs.ts'
import type { Dice } from './dice.ts'
import type { RunRecord } from './history.ts'
import type { Ledger } from './ledger.ts'
import { pauseUpTo, type Stage } from './stage.ts'
import { ensure } from './violation.ts'

const RENAMED = /_twin\d+/g
const NEVER = { path: 'run.run_id', op: 'eq', value: '' } as const

export const firstId = (id: string): string => id.replace(RENAMED, '')
const isAdded = (idOrKey: unknown): boolean => /(^|\/)added\d+_\d+$/.test(String(idOrKey))

/** Changes the steps of the body, and of every sequence in it. */
function withSteps(body: DefinitionBody, change: (steps: WorkflowNode[]) => WorkflowNode[]): DefinitionBody {
  return JSON.parse(JSON.stringify(body), (key, value) =>
    key === 'steps' && Array.isArray(value) ? change(value) : value,
  )
}

export function twinOf(dice: Dice, body: DefinitionBody, number: number, renames: boolean): DefinitionBody {
  const ids = new Plan(body).positions().map(({ node }) => node.id)
  const renamed = new Set(ids.filter(() => renames && dice.chance(0.6)))
  const text = JSON.stringify(body).replace(/\w+/g, (word) => (renamed.has(word) ? `${word}_twin${number}` : word))
  let added = 0
  const extra = (): WorkflowNode => ({ id: `added${number}_${added++}`, kind: 'sleep', ms: 0, when: NEVER })
  const twin: DefinitionBody = JSON.parse(text)
  if (dice.chance(0.3)) delete twin.limits?.concurrency
  return withSteps(twin, (steps) => steps.flatMap((step) => (dice.chance(0.3) ? [extra(), step] : [step])))
}

/** The run, or one that is live under it. */
async function pickRun(stage: Stage, runId: string): Promise<Run | undefined> {
  const { dice, network } = stage
  const seen = await network.insistUnless(['not_found'], (caller) => getRun(caller, runId, { values: false }))
  const children = seen?.attempts.flatMap(({ child_run_id, ended_at }) => (ended_at ? [] : (child_run_id ?? []))) ?? []
  return children.length > 0 && dice.chance(0.7) ? pickRun(stage, dice.pick(children)) : seen?.run
}

/** Moves a run of the tree to any twin, perhaps the one that it is on. */
export async function migrateAtRandom(stage: Stage, rootId: string): Promise<void> {
  const { dice, network, ledger } = stage
  await pauseUpTo(stage, 20_000)
  const run = await pickRun(stage, rootId)
  const twins = run && ledger.twins.get(run.definition_id)
  const from = run && twins?.get(run.definition_version)
  if (!from || !twins) return
  const [version, to] = dice.pick([...twins])
  const idsOf = (body: DefinitionBody) => new Plan(body).positions().map(({ node }) => node.id)
  const targets = new Map(idsOf(to).map((id) => [firstId(id), id]))
  const pairs = idsOf(from).flatMap((id) => (isAdded(id) ? [] : [[id, targets.get(firstId(id))]]))
  const request = { version, rename: Object.fromEntries(pairs), dry_run: dice.chance(0.1) }
  const asked: Ledger['migrations'][number] = { runId: run.run_id, version, isDryRun: request.dry_run }
  ledger.migrations.push(asked)
  // The run may have ended or moved meanwhile, or a step under way may be given a renamed branch's result.
  const answer = await network.insistUnless(['not_found', 'conflict', 'bad_request'], (caller) =>
    migrateRun(caller, run.run_id, request),
  )
  asked.acknowledged = answer !== undefined
}

/** An idempotency key stays as it was given, since a rename must not show in it. */
export function withFirstIds<Value>(value: Value): Value {
  if (typeof value === 'string') return firstId(value) as Value
  if (Array.isArray(value)) return value.map(withFirstIds) as Value
  if (typeof value !== 'object' || value === null) return value
  const fields = Object.entries(value).map(([key, field]) => [
    firstId(key),
    key === 'idempotency_key' ? field : withFirstIds(field),
  ])
  return Object.fromEntries(fields)
}

/** A run keeps to the concurrency limit of the version that it began on. */
export function firstBody(body: DefinitionBody, record: RunRecord, { twins }: Ledger): DefinitionBody {
  const began = twins.get(record.run.definition_id)?.get(Number(versionsOf(record)[0])) ?? body
  const first = withFirstIds({ ...body, limits: { ...body.limits, concurrency: began.limits?.concurrency } })
  return withSteps(first, (steps) => steps.filter(({ id }) => !isAdded(id)))
}

/** Every version that the journal says the run has had. */
export function versionsOf({ journal }: RunRecord): unknown[] {
  const migrations = journal.filter(({ kind }) => kind === 'run_migrated')
  return [journal[0]?.payload.definition_version, ...migrations.map(({ payload }) => payload.to_version)]
}

/** Checks what the record says of its migrations, and gives it as it would be without them. */
export function withoutMigrations(record: RunRecord, ledger: Ledger): RunRecord {
  const { run, attempts, journal } = record
  const versions = versionsOf(record)
  const migrations = journal.filter(({ kind }) => kind === 'run_migrated')
  const isChain = migrations.every(({ payload }, index) => payload.from_version === versions[index])
  ensure(isChain && versions.at(-1) === run.definition_version, 'the journal has every migration', { run, migrations })
  const asked = ledger.migrations.filter(({ runId, isDryRun }) => runId === run.run_id && !isDryRun)
  const unasked = migrations.filter(({ payload }) => !asked.some(({ version }) => version === payload.to_version))
  ensure(unasked.length === 0, 'a dry run migrates nothing', unasked)
  for (const attempt of attempts) {
    const isKnown = record.plan.findStep(attempt.step_key) || (attempt.node && record.plan.findStep(bodyOf(attempt)))
    ensure(isKnown, 'every attempt has a key of the version that the run is on', attempt)
    ensure(
      !isAdded(attempt.step_key) || attempt.status === 'skipped',
      'a step whose guard is false is skipped',
      attempt,
    )
  }
  let era = 0
  const retold = journal.map((entry): JournalEvent => {
    const { kind, payload } = entry
    if (kind === 'run_migrated') era++
    if (isAdded(payload.step_key)) return { ...entry, kind: 'run_cursor', payload: {} }
    if (kind !== 'container_ended') return entry
    const earlier = era < migrations.length && ledger.twins.get(run.definition_id)?.get(Number(versions[era]))
    const { members } = (earlier ? new Plan(earlier) : record.plan).step(String(payload.step_key)).position
    const added = members.slice(0, Number(payload.members)).filter(({ node }) => isAdded(node.id)).length
    return added > 0 ? { ...entry, payload: { ...payload, members: Number(payload.members) - added } } : entry
  })
  for (const seen of ledger.entries.filter(({ run_id }) => run_id === run.run_id)) {
    const isSame = JSON.stringify(seen) === JSON.stringify(journal[seen.seq])
    ensure(isSame, 'a journal entry never changes', { seen, entry: journal[seen.seq] })
  }
  const kept = attempts.filter(({ step_key }) => !isAdded(step_key))
  return { ...record, ...withFirstIds({ run, attempts: kept, journal: retold }) }
}

const bodyOf = ({ step_key }: { step_key: string }): string => step_key.slice(0, step_key.lastIndexOf('/'))

/** Does the same to what clients and workers saw. `records` have been through `withoutMigrations`. */
export function retellLedger(ledger: Ledger, records: Map<string, RunRecord>): void {
  for (const { runId, version } of ledger.migrations.filter(
    ({ acknowledged, isDryRun }) => acknowledged && !isDryRun,
  )) {
    const record = records.get(runId)
    ensure(record && versionsOf(record).includes(version), 'an acknowledged migration is kept', { runId, version })
  }
  for (const seen of ledger.sightings) {
    const record = records.get(seen.run_id)
    if (record && versionsOf(record).includes(seen.definition_version) && seen.status === 'running')
      seen.definition_version = record.run.definition_version
  }
  ledger.entries.length = 0
  // In place, since an execution shares its observations with the ledger.
  const { executions, observations, sightings, messages, retries } = ledger
  for (const item of [...observations, ...sightings, ...messages, ...retries]) Object.assign(item, withFirstIds(item))
  for (const execution of executions) Object.assign(execution, withFirstIds(execution), { follows: execution.follows })
  ledger.crasher = withFirstIds(ledger.crasher)
}
