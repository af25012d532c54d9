/** What the journal says of a lease that is no longer live. A lease's id names its commit, so no table is needed. */

import type { LeaseName } from '../../wire/lease-id.ts'
import type { Transition } from '../context.ts'
import type { Ended, Entry } from '../state/journal.ts'
import { currentKey } from '../state/renames.ts'

const COMMITS_REMEMBERED = 64

/** The attempt that a lease was for, and its end if it has one. `undefined` if the lease was never granted. */
export type FindLease = (lease: LeaseName) => { key: string; attempt: number; ended?: Ended } | undefined

export function leaseFinder(tx: Transition): FindLease {
  // A repeated report asks after many leases that lie in the same few commits.
  const seen = new Map<number, Entry[]>()
  const entriesOf = (commit: number): Entry[] => {
    if (seen.size > COMMITS_REMEMBERED) seen.clear()
    const entries = seen.get(commit) ?? (commit === tx.commit ? tx.journal : tx.journalOf(commit))
    seen.set(commit, entries)
    return entries
  }
  return ({ commit, token }) => {
    const granted = commit < tx.commit && entriesOf(commit).find((entry) => 'kind' in entry && entry.token === token)
    if (!granted || !('kind' in granted)) return undefined
    const key = currentKey(tx.run, String(granted.payload.step_key))
    const attempt = Number(granted.payload.attempt)
    if (tx.run.attempts.get(key)?.attempt === attempt) return { key, attempt }
    for (let later = commit; later <= tx.commit; later++) {
      for (const entry of entriesOf(later)) {
        if ('ended' in entry && entry.ended.attempt === attempt && currentKey(tx.run, entry.ended.key) === key)
          return { key, attempt, ended: entry.ended }
      }
    }
    return { key, attempt }
  }
}
