/** Brings a run of format 1, in which it was a cursor over a flat list, up to frames. It reads values, and puts none. */
import { fingerprint } from '../../common/hash.ts'
import type { Json } from '../../common/json-types.ts'
import type { Patch, RecordChanges } from '../../common/records.ts'
import { memberOf, type Plan, ROOT, stepAt } from '../../definition/plan.ts'
import type { SubworkflowNode } from '../../definition/types.ts'
import type { Ended, Entry } from './journal.ts'
import { recordsOfList } from './paged-list.ts'
import type { LiveAttempt } from './types/attempts.ts'
import type { Child, Head, Spec } from './types/run.ts'
import type { Frame, Iteration, Progress } from './types/steps.ts'
import type { Ref, Values } from './values.ts'

type Placed<Record> = Omit<Record, 'key' | 'node'> & { place: { key: string; node: string } }
type OldStep = Frame & { members?: Progress; stopsRun?: boolean }

export interface Format1 {
  spec: Spec & { gate?: string }
  head: Head & { steered?: number; output?: Ref<Json> }
  /** By table and key. */
  records: Partial<Record<string, Map<string, unknown>>>
  lastCommit: number
  /** The page of the retried run that it was about to ask for. */
  copied?: number
}

export function upgradeEntry(entry: Entry): Entry {
  if (!('ended' in entry)) return entry
  const { place, ...ended } = entry.ended as unknown as Placed<Ended>
  return { ended: { ...ended, key: place.key } }
}

export function upgradeRun(old: Format1, plan: Plan, values: Values): { spec: Spec; head: Head; patch: Patch } {
  const table = <Item>(name: string): [string, Item][] => [...(old.records[name] ?? [])] as [string, Item][]
  const { gate, ...spec } = old.spec
  const { steered, output, ...head } = old.head
  const { concurrency, max_cost_usd } = plan.body.limits ?? {}
  const attempts = table<Placed<LiveAttempt> & { rateKey?: string }>('attempts').map(
    ([key, { place, rateKey, ...attempt }]) => {
      const { pool, rate } = plan.work(place.node)
      return [
        key,
        {
          ...attempt,
          key,
          node: place.node,
          pool,
          rate: rateKey === undefined ? undefined : { key: rateKey, max: Number(rate?.max) },
        },
      ] as [string, LiveAttempt]
    },
  )
  const children = table<Placed<Child>>('children').map(([key, { place, ...child }]) => {
    const { definition } = plan.position(place.node).node as SubworkflowNode
    return [key, { ...child, key, node: place.node, definition }] as [string, Child]
  })
  const lists = new Map(table<unknown>('trails'))
  const frames = upgradeSteps(table<OldStep>('steps'), lists, plan, values)
  for (const [key, { createdAt }] of [...attempts, ...children]) {
    const { parent, isCompensation } = plan.step(key).position
    const container = parent === plan.root || isCompensation ? undefined : frames.get(parent?.pattern ?? ROOT)
    if (container?.status !== 'running') continue
    frames.set(key, { status: 'running', startedAt: createdAt, stop: container.progress?.halted ? 'drain' : undefined })
  }
  if (head.draining || head.ending) markDraining(frames)
  const root = rootFrame(old, plan, frames)
  const charges = table<number>('charges').map(([token, cost]): [string, unknown] => [
    token,
    { cost, commit: old.lastCommit, at: head.updatedAt },
  ])
  return {
    spec: {
      ...spec,
      maxCost: max_cost_usd === undefined ? undefined : Number(max_cost_usd),
      slots: gate === undefined ? undefined : { name: gate, max: Number(concurrency?.max) },
    },
    head: { ...head, controlled: steered, copied: old.copied },
    patch: {
      frames: [...(root ? [[ROOT, { ...root, output }] as RecordChanges[number]] : []), ...frames],
      attempts,
      children,
      lists: [
        ...lists,
        ...recordsOfList(
          'unborn',
          table('unborn').map(([runId]) => runId),
        ),
        ...recordsOfList(
          'signals',
          table('signalIds').map(([id]) => fingerprint(id)),
        ),
      ],
      signals: table('signals'),
      unanswered: table('unanswered'),
      ...(head.phase !== 'ended' && { charges, holds: table('holds'), refusals: table('refusals') }),
    },
  }
}

/** Takes the members of parallels, and of containers that have ended, out of `lists`. */
function upgradeSteps(
  steps: [string, OldStep][],
  lists: Map<string, unknown>,
  plan: Plan,
  values: Values,
): Map<string, Frame> {
  const frames = new Map<string, Frame>()
  for (const [key, { members: progress, stopsRun, ...state }] of steps) {
    const step = stepAt(plan.position(key))
    const frame: Frame = { ...state, progress, halts: stopsRun }
    frames.set(key, frame)
    if (!progress || (state.status === 'running' && step.node.kind !== 'parallel')) continue
    const pages: Ref<Iteration[]>[] = []
    const unsealed: Iteration[] = []
    for (const [name, record] of lists) {
      if (name.startsWith(`:${key}@`)) pages[Number(name.slice(key.length + 2))] = record as Ref<Iteration[]>
      else if (name.startsWith(`:${key}#`)) unsealed.push(record as Iteration)
      else if (name !== `:${key}`) continue
      lists.delete(name)
    }
    if (step.node.kind !== 'parallel') frame.pages = pages
    else
      for (const { index, ...branch } of [...pages.flatMap((page) => values.get(page)), ...unsealed])
        frames.set(memberOf(step, index).key, branch)
  }
  return frames
}

/** Format 1 noted a stop only in the head. Members that it gave up left no mark, so no container may count as complete. */
function markDraining(frames: Map<string, Frame>): void {
  for (const [key, frame] of frames) {
    if (frame.status !== 'running') continue
    frames.set(key, { ...frame, stop: 'drain', progress: frame.progress && { ...frame.progress, cutShort: true } })
  }
}

function rootFrame({ spec, head }: Format1, plan: Plan, frames: Map<string, Frame>): Frame | undefined {
  const reached = plan.body.steps.flatMap(({ id }) => frames.get(id) ?? [])
  if (reached.length === 0) return undefined
  const ended = reached.filter(({ status }) => status !== 'running').length
  const progress = { total: plan.body.steps.length, opened: reached.length, ended, failed: 0, bytes: 0 }
  const status = head.phase !== 'ended' ? 'running' : head.ending?.status === 'succeeded' ? 'succeeded' : 'failed'
  return { status, startedAt: spec.createdAt, progress }
}
