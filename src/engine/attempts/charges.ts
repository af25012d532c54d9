/** A lease's usage is a running total, and one that is no longer live may still report more. */
import type { LeaseName } from '../../wire/lease-id.ts'
import { addUsd, type Charge, spendUsd } from '../ceilings.ts'
import type { Transition } from '../context.ts'
import type { LiveAttempt } from '../state/types/attempts.ts'

const REMEMBERED_MS = 3_600_000

/** For a lease that is being replaced or ended. */
export function rememberCharge({ run, now }: Transition, { lease }: LiveAttempt): void {
  if (!lease?.cost) return
  for (const [token, { at, commit }] of run.charges.entries()) {
    if (now - at < REMEMBERED_MS) break
    run.charges.delete(token)
    run.head.chargesForgottenTo = Math.max(run.head.chargesForgottenTo ?? 0, commit)
  }
  run.charges.set(lease.token, { cost: lease.cost, commit: lease.commit, at: now })
}

export function chargeLate(tx: Transition, { token, commit }: LeaseName, { costUsd, unpriced }: Charge): void {
  const { charges, head } = tx.run
  const before = charges.get(token)
  // What it paid may have been forgotten, and it must not pay twice.
  if (!before && commit <= (head.chargesForgottenTo ?? 0)) return
  const more = addUsd(costUsd, -(before?.cost ?? 0))
  if (more > 0) charges.set(token, { cost: costUsd, commit, at: before?.at ?? tx.now })
  spendUsd(tx, more, unpriced)
}
