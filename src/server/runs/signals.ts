import { Refusal } from '../../common/errors.ts'
import { fingerprint } from '../../common/hash.ts'
import { canonicalJson } from '../../common/json.ts'
import { type SignalCommand, WAITS_LISTED } from '../../engine/index.ts'
import type { EventReceipt, SignalRequest } from '../../wire/runs.ts'
import { type Caller, scopeOf } from '../platform/caller.ts'
import type { Platform } from '../platform/ports.ts'
import { runOf } from './client.ts'
import { MAX_TREE_VISITS, walkTree } from './tree.ts'

/**
 * A sender that gives no id and is answered 503 sends the same signal again. So the run takes the same content for a
 * repeat until it is told that the sender has been answered.
 */
export async function signalRun(caller: Caller, runId: string, request: SignalRequest): Promise<EventReceipt> {
  const { platform } = caller
  const { event, step_key: stepKey, payload = null, event_id = `evt_${platform.randomHex(16)}` } = request
  const digest = request.event_id === undefined ? fingerprint(event, stepKey ?? '', canonicalJson(payload)) : undefined
  // Older code would pass over `step_key`, and could give the signal to another wait.
  const run = runOf(platform, runId, stepKey === undefined ? 1 : 2)
  const signal = { ...scopeOf(caller), id: JSON.stringify([event, event_id]), event, payload, stepKey, digest }
  let answer = await run.signal(signal)
  while ('search' in answer)
    answer = await run.signal({ ...signal, route: await findWait(platform, answer.search, event) })
  if (digest !== undefined) await run.signalAnswered({ digest }).catch(() => {})
  return { outcome: answer.outcome, event_id: answer.id === undefined ? event_id : JSON.parse(answer.id)[1] }
}

/** The one run under these that waits for the event or, if none does yet, the one that may. */
async function findWait(platform: Platform, children: string[], event: string): Promise<SignalCommand['route']> {
  const open: { run_id: string; step_key?: string }[] = []
  const later: { run_id: string }[] = []
  const searched = await walkTree(children, async (run_id) => {
    const reach = await runOf(platform, run_id).reach({ event })
    if (reach.open) for (const step_key of [reach.open, ...(reach.alsoOpen ?? [])]) open.push({ run_id, step_key })
    else if (reach.later && reach.children.length === 0) later.push({ run_id })
    return reach.children
  })
  if (!searched)
    throw new Refusal(
      'conflict',
      `Over ${MAX_TREE_VISITS} runs under this one may wait for ${event}; signal one by its id.`,
    )
  const matches = open.length > 0 ? open : later
  if (matches.length > 1) {
    const listed = matches.slice(0, WAITS_LISTED)
    const message = `${matches.length} steps of runs under this one wait for ${event}; signal one by its run's id and its step_key: ${[...new Set(listed.map(({ run_id }) => run_id))].join(', ')}.`
    throw new Refusal('conflict', message, { waits: listed })
  }
  return matches[0] ? { runId: matches[0].run_id, outcome: open.length > 0 ? 'delivered' : 'parked' } : 'nobody'
}
