import { MAX_RUN_BYTES } from '../common/limits.ts'
import { driveErasure } from './erasure.ts'
import { updateListing } from './listing.ts'
import { updateOffers } from './offers.ts'
import { requestEnd, type Transition } from './transition.ts'
import { advance } from './walk.ts'

/** The end of every transition: move the run on, then work out what the other objects need to hear. */
export function settle(tx: Transition, storedBytes: number, onAlarm: boolean): void {
  const { run } = tx
  if (storedBytes > MAX_RUN_BYTES) {
    const error = `the run has stored ${storedBytes} bytes; the limit is ${MAX_RUN_BYTES}`
    requestEnd(tx, { status: 'failed', code: 'storage_limit', error })
  }
  advance(tx)
  updateOffers(tx)
  driveErasure(tx)
  updateListing(tx, onAlarm)
  run.forget()
  if (tx.entries.length > 0) run.head.updatedAt = tx.now
}
