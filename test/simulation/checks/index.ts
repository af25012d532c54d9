import { forerunnerOf, type History } from '../history.ts'
import type { Execution } from '../ledger.ts'
import { checkCodeSteps, checkKeptCodeSteps, checkPasses } from './code-steps.ts'
import { checkCompensation, checkOnFailure } from './compensation.ts'
import { checkBlame, checkEffects } from './effects.ts'
import { checkCancelOn, checkEvents } from './events.ts'
import { checkHealthySteps } from './healthy.ts'
import { checkJournal, checkSightings, checkSleeps } from './journal.ts'
import { checkCeilings, checkForeachConcurrency, checkRates, checkRunConcurrency } from './limits.ts'
import { checkOutcome } from './outcomes.ts'
import { checkRetry, checkUnforcedRetries } from './retries.ts'
import { checkDebounce } from './shared-limits.ts'
import { checkAtMostOnce, checkIdempotencyKeys, checkSteps } from './steps.ts'

/** Throws a `Violation` at the first broken promise. It reads only what the API shows, so the crash test uses it too. */
export function checkHistory(history: History): void {
  const executionsOf = new Map<string, Execution[]>()
  for (const execution of history.ledger.executions) {
    executionsOf.set(execution.lease.run_id, [...(executionsOf.get(execution.lease.run_id) ?? []), execution])
  }
  for (const record of history.records.values()) record.forerunner = forerunnerOf(history.records, record)
  checkSightings(history)
  for (const [runId, record] of history.records) {
    checkAtMostOnce(record, executionsOf.get(runId) ?? [])
    checkEffects(record, executionsOf.get(runId) ?? [])
    checkCodeSteps(record, executionsOf.get(runId) ?? [])
    checkOutcome(history, record)
    checkJournal(record)
    checkSteps(record, executionsOf.get(runId) ?? [])
    checkHealthySteps(history, record, executionsOf.get(runId) ?? [])
    checkSleeps(record)
    checkForeachConcurrency(record)
    checkCeilings(history, record)
    checkCancelOn(history, record)
    checkCompensation(history, record)
    checkOnFailure(history, record)
    checkRetry(history, record)
  }
  checkPasses(history)
  checkKeptCodeSteps(history)
  checkBlame(history)
  checkIdempotencyKeys(history)
  checkUnforcedRetries(history)
  checkEvents(history)
  checkRunConcurrency(history)
  checkRates(history)
  checkDebounce(history)
}
