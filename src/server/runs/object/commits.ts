/** The header of a commit's row, in each format that a release has written. */
import type { Patch } from '../../../common/records.ts'
import type { Plan } from '../../../definition/plan.ts'
import {
  type Entry,
  type Format1,
  type Head,
  type Location,
  type Ref,
  type RunState,
  type Spec,
  upgradeEntry,
  upgradeRun,
  type Values,
} from '../../../engine/index.ts'
import type { Span } from '../../../wire/steps.ts'
import { definitionFormat } from '../../definitions/format.ts'
import { recordFormat } from '../../platform/record.ts'
import type { Binding, Period } from '../client.ts'
import type { Notes, Posted } from './outbox.ts'

export interface Commit {
  at: number
  /** Of its first entry. */
  seq: number
  entries: Entry[]
  spans?: Ref<Span[]>[]
  head: Head
  notes: Notes
  /** The records that changed or, in a snapshot, all of them. */
  patch: Patch
  /** Only in a snapshot. */
  spec?: Spec
  /** The commit with the latest snapshot. */
  base: number
  overflowRows: number
  storedBytes: number
  /** It was written in format 1. Its entries have been upgraded; its state goes through `upgradeState`. */
  isFormat1?: boolean
}

/** A header that was too long for its row. */
export interface Spilled {
  spilled: Location
}

/** All that is left of a run that was erased, or cancelled before its start arrived. */
export interface Tombstone {
  until: number
  /** No run ever had this id: its idempotency key went to a debounced one. */
  binding?: Binding
}

export const PLAIN_FORMAT = 2

/** Older code would give renamed steps other idempotency keys, never begin a pending run, and ignore a budget or a step's limits. */
export function formatOfRun({ spec, head, plan, originIds }: RunState): number {
  const isNew = spec.renames || originIds.size > 0 || head.debounce || spec.budgets
  return isNew ? 3 : Math.max(definitionFormat(plan.body), PLAIN_FORMAT)
}

export const runRecords = recordFormat(3, (value, from) => {
  const commit = value as Commit
  return from === 1 && commit.entries
    ? { ...commit, entries: commit.entries.map(upgradeEntry), isFormat1: true }
    : value
})

export type State = Pick<Commit, 'head' | 'notes' | 'patch'> & { spec: Spec }

type OldHead = Format1['head'] & Pick<Notes, 'revision' | 'listing'> & { erasing?: number; erasesEvents?: Period }
type OldMessage = (Posted | { type: 'tally' }) & { lingers?: boolean }

/** `patches` are those of the latest snapshot and of every commit since. */
export function upgradeState(
  spec: Spec,
  oldHead: Head,
  patches: Patch[],
  lastCommit: number,
  plan: Plan,
  values: Values,
): State {
  const records: Format1['records'] = {}
  for (const [name, changes = []] of patches.flatMap((patch) => Object.entries(patch))) {
    const table = records[name] ?? new Map<string, unknown>()
    records[name] = table
    for (const [key, record] of changes) {
      if (record === null) table.delete(key)
      else table.set(key, record)
    }
  }
  const { revision, listing, erasing, erasesEvents, ...head } = oldHead as OldHead
  const outbox = [...((records.outbox ?? []) as Map<string, OldMessage>)].map(
    ([slot, { lingers, ...message }]): [string, unknown] =>
      message.type === 'tally' ? ['totals', { ...message, type: 'totals' }] : [slot, { ...message, delayed: lingers }],
  )
  const copied = (records.outbox?.get('copy') as { cursor: number } | undefined)?.cursor
  const run = upgradeRun({ spec, head, records, lastCommit, copied }, plan, values)
  const period = erasesEvents ?? { from: spec.root.createdAt, until: head.endedAt ?? head.updatedAt }
  return {
    ...run,
    notes: { revision, listing, erasure: erasing === undefined ? undefined : { begun: erasing, period } },
    patch: { ...run.patch, outbox, offers: [...(records.offers ?? [])] },
  }
}
