/** A pending run takes starts. The object that an idempotency key names holds only which run that key went to. */
import { isRefusal, Refusal } from '../../../common/errors.ts'
import { TOMBSTONE_MS } from '../../../common/limits.ts'
import { hasTakenStart, type Start } from '../../../engine/index.ts'
import type { Platform } from '../../platform/ports.ts'
import { type Binding, boundElsewhere, erasedStart, type RunCalls, runOf } from '../client.ts'
import type { RunLoader } from './loader.ts'
import { TICK } from './session.ts'

export async function join(loader: RunLoader, start: Start, now: number): ReturnType<RunCalls['join']> {
  const existing = loader.find()
  const { tombstone } = loader.log
  if (tombstone) return { erasedAgoMs: now - (tombstone.until - TOMBSTONE_MS) }
  const session = existing ?? loader.create(start)
  const { run, outbox, log } = session
  if (!existing) session.apply({ type: 'begin' })
  else if (hasTakenStart(run, start.idempotencyKey)) {
    if (outbox.notes.erasure) throw erasedStart(start.id)
    session.apply(TICK)
  }
  // It would fail every start until the next deploy.
  else if (outbox.notes.setAside) return 'closed'
  else {
    const { version } = run.spec
    const amend = (now: number): void => {
      if (run.spec.version !== version) outbox.post({ type: 'summary', urgent: true }, now)
    }
    const plan = log.planOf(start, JSON.stringify(start.body))
    if (!session.apply({ type: 'join', start, plan }, { amend })) return 'closed'
  }
  session.sender.sendSummary()
  const view = session.view()
  await session.catchUp()
  return view
}

export function bindKey(
  loader: RunLoader,
  { binding, versionNamed, closed }: Parameters<RunCalls['bindKey']>[0],
  now: number,
): ReturnType<RunCalls['bindKey']> {
  const holdsRun = loader.find() !== undefined
  const { tombstone } = loader.log
  const known = tombstone?.binding
  if (holdsRun || (tombstone && !known)) return null
  if (known) checkRepeat(known, binding, versionNamed)
  if (known && known.runId !== closed) return { runId: known.runId, boundAgoMs: now - (known.at ?? 0) }
  loader.log.wipe({ ...binding, at: now })
  return { runId: binding.runId }
}

function checkRepeat(known: Binding, given: Binding, versionNamed: boolean | undefined): void {
  if (known.definitionId !== given.definitionId || (known.version !== given.version && !versionNamed))
    throw boundElsewhere(known, given.definitionId)
  const differs =
    (known.version !== given.version && 'version') ||
    (known.digest !== given.digest && 'input') ||
    (known.gate !== given.gate && 'user_id')
  if (!differs) return
  const message = `This idempotency_key started run ${known.runId} with another ${differs}.`
  throw new Refusal('conflict', message, { field: 'idempotency_key', run_id: known.runId })
}

/** A key stays bound for as long as its run is kept. */
export async function isStillBound(platform: Platform, { runId }: Binding): Promise<boolean> {
  try {
    return await runOf(platform, runId).exists()
  } catch (error) {
    if (isRefusal(error, 'unavailable')) return true
    throw error
  }
}
