/** Refuses a retry that would do something twice, rely on something that was undone, or pass a ceiling. */
import { Refusal } from '../../common/errors.ts'
import { hasMatch, KEYS_LISTED, type RetryOptions } from '../../engine/index.ts'
import { planOf } from '../definitions/plans.ts'
import type { Platform } from '../platform/ports.ts'
import { type Reviewed, type ReviewedTree, reviewOf } from './retry-reviews.ts'
import { MAX_TREE_VISITS, walkTree } from './tree.ts'

const checksEvents = (options: RetryOptions): boolean => !options.keep_events && options.from_step === undefined

/** Whether the checks must see each child that runs again, or only those that were given outputs. */
export function checksEveryChild({ review, target }: Reviewed, options: RetryOptions): boolean {
  const mayHaveEvents =
    review.keptEvents.length > 0 || Object.values(target?.pins ?? {}).some(({ events }) => events.length > 0)
  return !options.force || (checksEvents(options) && mayHaveEvents)
}

export async function checkRetry(
  platform: Platform,
  { tree: reviewed, whole }: ReviewedTree,
  options: RetryOptions,
): Promise<void> {
  const everyChild = checksEveryChild(reviewed[0], options)
  const given = Object.keys(options.outputs ?? {})
  // A dry run reviews every child, but may be refused only for those that the real retry would look at.
  const tree = reviewed.filter(({ prefix }) => everyChild || !prefix || given.some((key) => key.startsWith(prefix)))
  const [stray] = keysIn(tree, ({ review }) => review.strays)
  if (stray !== undefined) {
    const message = `outputs: no step with the key ${JSON.stringify(stray)} began in this run.`
    throw new Refusal('bad_request', message, { field: 'outputs' })
  }
  if (!whole && everyChild) {
    throw new Refusal(
      'conflict',
      `Over ${MAX_TREE_VISITS} child runs would have to be checked; pass force: true and keep_events: true.`,
    )
  }
  if (!options.force) checkRepeats(tree)
  if (!options.force) checkHandled(tree)
  if (!options.force) checkMatches(tree)
  if (checksEvents(options)) await checkEvents(platform, tree)
  if (options.max_cost_usd === undefined) tree.forEach(checkCeiling)
}

function keysIn(tree: Reviewed[], pick: (run: Reviewed) => string[]): string[] {
  return tree.flatMap((run) => pick(run).map((key) => run.prefix + key)).slice(0, KEYS_LISTED)
}

function checkRepeats(tree: Reviewed[]): void {
  const step_keys = keysIn(tree, ({ review }) => review.unsafe.map(({ key }) => key))
  if (step_keys.length === 0) return
  const steps = keysIn(tree, ({ review }) =>
    review.unsafe.map(({ key, succeeded }) => `${key} (${succeeded ? 'it succeeded' : 'its outcome is unknown'})`),
  )
  const message = `A retry would repeat at_most_once steps, or rely on a compensation not having run: ${steps.join(', ')}. Settle them with outputs, or pass force: true.`
  throw new Refusal('conflict', message, { step_keys })
}

function checkHandled(tree: Reviewed[]): void {
  const step_keys = keysIn(tree, ({ review }) => review.handled ?? [])
  if (step_keys.length === 0) return
  const message = `After ${step_keys.join(', ')} failed, the body made more steps and then threw that error. If those undid its earlier work, begin it anew with from_step. Otherwise pass force: true, which runs the failed step again and keeps the others.`
  throw new Refusal('conflict', message, { step_keys })
}

function checkMatches(tree: Reviewed[]): void {
  const step_keys = keysIn(tree, ({ review, target }) =>
    review.kept.flatMap((step) => (target && hasMatch(planOf(target.body), step) ? [] : [step.key])),
  )
  if (step_keys.length === 0) return
  const message = `These steps succeeded or may have, but the new version has no step of the same key and kind: ${step_keys.join(', ')}. If one was renamed, its work would be done again. Retry on a version that has them, or pass force: true.`
  throw new Refusal('conflict', message, { step_keys })
}

async function checkEvents(platform: Platform, tree: Reviewed[]): Promise<void> {
  const compensations = keysIn(tree, ({ review }) => review.compensated)
  if (compensations.length === 0) return
  const keptChildrenOf = ({ prefix, review }: Reviewed) =>
    review.keptChildren.map(({ key, runId }) => ({ prefix: `${prefix}${key}/`, runId }))
  const kept = [...tree]
  const whole = await walkTree(tree.flatMap(keptChildrenOf), async ({ prefix, runId }) => {
    const { run, review } = await reviewOf(platform, runId, { options: {} })
    const child = { prefix, run, review, target: undefined }
    kept.push(child)
    return keptChildrenOf(child)
  })
  const step_keys = keysIn(kept, ({ review }) => review.keptEvents)
  if (step_keys.length === 0 && whole) return
  const restart = /^[^[/]+/.exec(step_keys[0] ?? '')?.[0]
  const message = `A retry would keep the event that ${step_keys.join(', ') || 'a child run may have'} took, but the compensation ${compensations.join(', ')} ran and may have undone what that event stood for. Give from_step${restart ? `: "${restart}"` : ''} to wait for a new one, or pass keep_events: true.`
  throw new Refusal('conflict', message, { step_keys, compensations })
}

function checkCeiling({ prefix, run, review, target }: Reviewed): void {
  const limit = target?.body.limits?.max_cost_usd
  // The input is the same, so a rendered ceiling is too.
  const ceiling = target && (review.maxCostUsd ?? (typeof limit === 'string' ? run.max_cost_usd : limit))
  if (ceiling === undefined || (review.spentUsd < ceiling && review.unpriced === undefined)) return
  const whose = prefix ? `The child run of ${prefix.slice(0, -1)}` : 'The run'
  const spent = review.unpriced === undefined ? `$${review.spentUsd}` : `an unknown amount, on ${review.unpriced},`
  const message = `${whose} has spent ${spent} of max_cost_usd (${ceiling}), which covers its retries too. Name a new max_cost_usd.`
  throw new Refusal('conflict', message, { field: 'max_cost_usd' })
}
