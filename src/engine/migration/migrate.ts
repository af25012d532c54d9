/** Moving a live run to another version. The run is built anew beside itself, checked, and only then replaced. */
import { Refusal } from '../../common/errors.ts'
import { jsonBytes } from '../../common/json.ts'
import { type Plan, parentOf, ROOT } from '../../definition/plan.ts'
import type { Migration } from '../../wire/runs.ts'
import { type RunState, record, type Transition } from '../context.ts'
import { announceCancelOn } from '../events/cancel-on.ts'
import { fixedAddresses } from '../events/reach.ts'
import { openStep } from '../frames.ts'
import { progressOf } from '../nodes/decide.ts'
import { emptyRun } from '../start.ts'
import { frameOf } from '../state/lookup.ts'
import type { Spec } from '../state/types/run.ts'
import type { Values } from '../state/values.ts'
import { Move } from './move.ts'
import { moveOpenWork } from './open-work.ts'
import { checkReads } from './reads.ts'
import { checkRecords, moveRecords } from './records.ts'
import { renamesAfter } from './renaming.ts'
import { moveSteps } from './steps.ts'
import { moveTerms } from './terms.ts'

/** It all goes into one commit. */
const MAX_REWRITTEN_BYTES = 16 * 1024 * 1024

export interface MigrationTarget extends Pick<Spec, 'version' | 'pins'> {
  plan: Plan
  /** By old id, the new one. */
  rename?: Record<string, string>
}

/** The review changes nothing, so whatever it throws is an answer, and no reason to set the run aside. */
export function migrate(tx: Transition, target: MigrationTarget, dryRun?: boolean): Migration | Error {
  let migration: Migration
  try {
    migration = review(tx.run, target, tx.now)
  } catch (error) {
    if (error instanceof Error) return error
    throw error
  }
  if (dryRun) return { ...migration, dry_run: true }
  if (migration.from_version !== migration.to_version) replaceRun(tx, target)
  return migration
}

function review(run: RunState, target: MigrationTarget, now: number): Migration {
  const { spec, head } = run
  if (spec.version === target.version) return { from_version: spec.version, to_version: spec.version, skipped: [] }
  // Its steps may all be done while it waits for its budget's answer.
  if (head.ending || head.draining || run.frames.get(ROOT)?.status === 'succeeded') {
    const advice = `${run.ended ? 'has ended' : 'is ending'}, so it cannot be migrated. A retry can take another version.`
    throw new Refusal('conflict', `Run ${spec.id} ${advice}`, { run_status: run.status })
  }
  if (head.phase === 'copying')
    throw new Refusal(
      'unavailable',
      `Run ${spec.id} is still taking over from the run that it retries; try again shortly.`,
    )
  return migrationOf(moveRun(run, target, unstored(run), now))
}

function replaceRun(tx: Transition, target: MigrationTarget): void {
  const { run } = tx
  const { version, body, input, earlier = [] } = run.spec
  const listeners = run.plan.body.cancel_on?.length ?? 0
  const addresses = fixedAddresses(run)
  const move = moveRun(run, target, run.values, tx.now)
  const renamed = run.plan.positions().flatMap(({ node: { id } }) => (move.id(id) === id ? [] : [[id, move.id(id)]]))
  record(tx, 'run_migrated', { ...migrationOf(move), rename: Object.fromEntries(renamed) })
  move.to.spec.earlier = [...earlier, { version, body, input, until: tx.commit }]
  run.become(move.to)
  for (const [key] of run.returnedByKey.entries()) tx.effects.push({ type: 'step_slots', key })
  // An erasure looks for events under the keys that the plan gives, and under these.
  const stays = new Set(fixedAddresses(run).map((address) => JSON.stringify(address)))
  for (const address of addresses) if (!stays.has(JSON.stringify(address))) run.waitedFor.push(address)
  if ((run.plan.body.cancel_on?.length ?? 0) > listeners) announceCancelOn(tx, 'open')
  for (const branch of move.branches) {
    const parallel = frameOf(run, parentOf(branch) ?? branch)
    const { halted, winner } = progressOf(parallel)
    openStep(tx, branch, Boolean(parallel.stop || halted) || winner !== undefined)
  }
}

function moveRun(
  run: RunState,
  { version, pins, plan, rename = {} }: MigrationTarget,
  values: Values,
  now: number,
): Move {
  const renames = renamesAfter(run, plan, version, rename)
  const spec = { ...run.spec, version, renames, pins: { ...pins }, body: values.put(plan.body) }
  const move = new Move(run, emptyRun(spec, { ...run.head }, plan, values))
  moveTerms(move, now)
  const steps = moveSteps(move)
  checkRecords(move)
  move.throwIfRefused()
  moveRecords(move, steps)
  move.to.head.index = Math.max((move.to.frames.get(ROOT)?.progress?.opened ?? 0) - 1, 0)
  moveOpenWork(move)
  checkReads(move)
  move.throwIfRefused()
  return move
}

const migrationOf = ({ from, to, skipped }: Move): Migration => ({
  from_version: from.spec.version,
  to_version: to.spec.version,
  skipped: [...skipped],
})

/** The run's values, to which nothing is added: what is put stays in its reference. */
function unstored({ values, spec }: RunState): Values {
  let bytes = 0
  const put: Values['put'] = (value) => {
    bytes += jsonBytes(value)
    if (bytes <= MAX_REWRITTEN_BYTES) return { v: value }
    const message = `Run ${spec.id} has too many ended items or rounds for this change: over ${MAX_REWRITTEN_BYTES} bytes of their records would be rewritten. Keep the ids and members of the nodes inside them.`
    throw new Refusal('conflict', message)
  }
  return { parsedBytes: 0, put, get: (ref) => values.get(ref), replace: (_, value) => put(value), discard() {} }
}
