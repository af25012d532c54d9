/** Which rows of a timeline its search box and its "Failures" tick find. */
import { errorTextOf, fullName, isFailure, type Row } from './row.ts'
import { causeOf, type Rows } from './rows.ts'

/** A step that failed for good, and not just because one inside it did. A wait may be meant to time out. */
function isOwnFailure(row: Row): boolean {
  const { span, isRetried, state, step } = row
  const goesOn = state === 'timed_out' && 'on_timeout' in step.node && step.node.on_timeout === 'continue'
  return isFailure(row) && !span && !isRetried && !goesOn && !causeOf(row)
}

export function findRows({ byId }: Rows, text: string, onlyFailures: boolean): Row[] {
  const wanted = text.toLowerCase()
  // A container's error repeats that of the step inside it.
  const hasText = (row: Row): boolean =>
    fullName(row).toLowerCase().includes(wanted) ||
    (errorTextOf(row).toLowerCase().includes(wanted) && !(row.progress && causeOf(row)))
  return [...byId.values()].filter((row) => (!onlyFailures || isOwnFailure(row)) && hasText(row))
}
