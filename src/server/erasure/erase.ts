import { isRefusal, Refusal } from '../../common/errors.ts'
import { fingerprint } from '../../common/hash.ts'
import type { Erasure } from '../../wire/runs.ts'
import { forgetSendings, noteErasedUser, searchCatalog, sendingsOf } from '../catalog/client.ts'
import { mailboxNamed } from '../events/client.ts'
import { type Caller, scopeOf } from '../platform/caller.ts'
import { mapInParallel } from '../platform/parallel.ts'
import { runOf } from '../runs/client.ts'
import { MAX_TREE_VISITS } from '../runs/tree.ts'

const TREES_AT_ONCE = 200
/** It is answered before a client would give up. */
const LONGEST_REQUEST_MS = 15_000

/** `subject`: the run is erased because its user is. */
export async function eraseRun(caller: Caller, runId: string, subject?: boolean): Promise<Erasure> {
  const answer = await runOf(caller.platform, runId).erase({ ...scopeOf(caller), subject })
  if (answer === 'in_flight')
    throw new Refusal('conflict', `Run ${runId}, or a run under it, has not ended; cancel it first.`)
  return 'root' in answer ? eraseRun(caller, answer.root, subject) : { erased: answer.runs, runs_in_flight: 0 }
}

/** Like `eraseRun`, but a tree that is running, or already gone, is only counted. */
export async function eraseIfEnded(caller: Caller, runId: string, subject?: boolean): Promise<Erasure> {
  try {
    return await eraseRun(caller, runId, subject)
  } catch (error) {
    if (!isRefusal(error, 'conflict', 'not_found')) throw error
    return { erased: 0, runs_in_flight: error.body.error === 'conflict' ? 1 : 0 }
  }
}

export async function eraseSubject(caller: Caller, project: string, userId: string): Promise<Erasure> {
  const total: Erasure = { erased: 0, runs_in_flight: 0 }
  const stopAt = caller.platform.now() + LONGEST_REQUEST_MS
  let below: string | undefined
  let visits = await eraseSentEvents(caller, project, fingerprint(project, userId))
  do {
    if ((visits > MAX_TREE_VISITS || caller.platform.now() > stopAt) && total.erased > 0) {
      throw new Refusal('unavailable', `${total.erased} runs are erased and more remain; send the request again.`, {
        erased: total.erased,
      })
    }
    const found = await searchCatalog(
      caller.platform,
      { project, user_id: userId, rootsOnly: true, limit: TREES_AT_ONCE, below },
      below === undefined ? (address) => noteErasedUser(caller.platform, address, userId) : undefined,
    )
    for (const tree of await mapInParallel(found.rows, ({ run }) => eraseIfEnded(caller, run.run_id, true))) {
      total.erased += tree.erased
      total.runs_in_flight += tree.runs_in_flight
    }
    visits += found.rows.length
    below = found.below
  } while (below !== undefined)
  return total
}

/** Returns how many mailboxes it visited. */
async function eraseSentEvents({ platform }: Caller, project: string, user: string): Promise<number> {
  for (let visits = 0; visits <= MAX_TREE_VISITS; ) {
    const sendings = await sendingsOf(platform, project, user)
    if (sendings.length === 0) return visits
    const mailboxes = [...new Set(sendings.map(({ mailbox }) => mailbox))]
    await mapInParallel(mailboxes, (name) => mailboxNamed(platform, name).eraseSentBy({ user }))
    await forgetSendings(platform, sendings)
    visits += mailboxes.length + 2
  }
  throw new Refusal('unavailable', "Many of the user's events are erased and more remain; send the request again.", {
    erased: 0,
  })
}
