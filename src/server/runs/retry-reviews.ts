/** Asks the runs of an ended tree what a retry would do with them. */
import { isRefusal, Refusal } from '../../common/errors.ts'
import { expected } from '../../common/invariant.ts'
import { isWork } from '../../definition/plan.ts'
import { isRendered } from '../../definition/rendered-fields.ts'
import type { RetryOptions, RetryReview } from '../../engine/index.ts'
import type { Run } from '../../wire/runs.ts'
import { planOf } from '../definitions/plans.ts'
import type { Platform } from '../platform/ports.ts'
import { beingUpgraded } from '../platform/rpc.ts'
import { type RunCalls, runOf } from './client.ts'
import { type Prepared, prepareStart } from './prepare.ts'
import { MAX_TREE_VISITS, walkTree } from './tree.ts'

/** One run of the old tree. `target` is what it would be retried as; with none, nothing of it would be kept. */
export interface Reviewed {
  prefix: string
  run: Run
  review: RetryReview
  target: Prepared | undefined
}

export interface ReviewedTree {
  tree: [root: Reviewed, ...Reviewed[]]
  /** False if it was too large to finish. */
  whole: boolean
}

export async function reviewOf(
  platform: Platform,
  runId: string,
  request: Parameters<RunCalls['reviewRetry']>[0],
): Promise<Pick<Reviewed, 'run' | 'review'>> {
  const reviewed = await runOf(platform, runId).reviewRetry(request)
  const { kept, failedItems, listing } = reviewed.review
  const { failed_items, listed } = request.options
  // An object that still runs the code of an earlier release says too little to judge by.
  if (!kept || (failed_items && !failedItems) || (listed !== undefined && !listing)) throw beingUpgraded()
  return reviewed
}

/** With `preview`, each run also lists its steps there. */
export async function reviewTree(
  platform: Platform,
  root: Reviewed,
  everyChild: boolean,
  preview?: { room: number; add(reviewed: Reviewed): void },
): Promise<ReviewedTree> {
  const tree: ReviewedTree['tree'] = [root]
  const childrenOf = (parent: Reviewed) =>
    parent.review.children.flatMap((child) => (everyChild || child.options.outputs ? [{ ...child, parent }] : []))
  preview?.add(root)
  const whole = await walkTree(childrenOf(root), async ({ key, runId, options, parent }) => {
    const { run, review } = await reviewOf(platform, runId, { options: { ...options, listed: preview?.room } })
    const target = options.redo ? undefined : await targetOf(platform, parent, key, run)
    const child = { prefix: `${parent.prefix}${key}/`, run, review, target }
    tree.push(child)
    preview?.add(child)
    return childrenOf(child)
  })
  return { tree, whole }
}

async function targetOf(
  platform: Platform,
  { target }: Reviewed,
  key: string,
  child: Run,
): Promise<Prepared | undefined> {
  if (!target) return undefined
  const plan = planOf(target.body)
  const node = plan.findStep(key)?.node
  const prepare = (version?: number) =>
    prepareStart(platform, child.run_id, child.project, child.definition_id, version)
  if (node?.kind === 'subworkflow')
    return isRendered(node.definition) || node.definition === child.definition_id
      ? prepare(target.pins[node.id]?.version)
      : undefined
  // A body names the version of its child only as it runs, and by default takes the current one.
  const body = node ? undefined : plan.findStep(key.slice(0, key.lastIndexOf('/')))
  return body && isWork(body.position) ? prepare() : undefined
}

type ChildItems = NonNullable<RetryOptions['children']>[string]

interface Searched {
  key: string
  parent?: Searched
  found: NonNullable<RetryReview['failedItems']>
  failedStep?: string
  children: Map<string, ChildItems>
}

/** A run does not know what its children went past, so each is asked. Answers those that have failed items. */
export async function childrenWithFailedItems(
  platform: Platform,
  root: RetryReview,
): Promise<RetryOptions['children']> {
  const top: Searched = { key: '', found: expected(root.failedItems, 'failed items'), children: new Map() }
  const searched: Searched[] = []
  const under = (parent: Searched) => parent.found.children.map((child) => ({ ...child, parent }))
  const whole = await walkTree(under(top), async ({ key, runId, parent }) => {
    // A child that an earlier retry kept is gone once its own tree has been erased.
    const reviewed = await reviewOf(platform, runId, { options: { failed_items: true } }).catch((error: unknown) => {
      if (!isRefusal(error, 'not_found')) throw error
    })
    const found = reviewed?.review.failedItems
    if (!found) return []
    const child = { key, parent, found, failedStep: reviewed.run.failed_step, children: new Map() }
    searched.push(child)
    return under(child)
  })
  if (!whole)
    throw new Refusal('conflict', `Over ${MAX_TREE_VISITS} child runs would have to be searched for failed items.`)
  for (const { key, parent, found, failedStep = '', children } of searched.reverse()) {
    if (found.count === 0 && children.size === 0) continue
    const failedByItems = found.endedRun || children.get(failedStep)?.failedByItems
    parent?.children.set(key, { failedByItems, children: recordOf(children) })
  }
  return recordOf(top.children)
}

const recordOf = (children: Searched['children']) => (children.size > 0 ? Object.fromEntries(children) : undefined)
