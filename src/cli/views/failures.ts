import { isObject } from '../../common/json.ts'
import type { Json } from '../../common/json-types.ts'
import type { Attempt } from '../../wire/runs.ts'
import { note, print, styled } from '../terminal.ts'
import { counted } from './format.ts'

const FAILURES_SHOWN = 5

/** A stack keeps its lines, also that of a cause. */
function linesOf(details: Json): string[] {
  if (!isObject(details)) return typeof details === 'string' ? details.split('\n') : [JSON.stringify(details)]
  return Object.entries(details).flatMap(([name, value]) => {
    const lines = linesOf(value)
    return lines.length === 1 ? [`${name}: ${lines[0]}`] : [`${name}:`, ...lines.map((line) => `  ${line}`)]
  })
}

/** The details of each step's latest failure. */
export function printFailures(attempts: Attempt[]): void {
  const failed = attempts.filter(({ error }) => error?.details !== undefined)
  const latest = [...new Map(failed.map((attempt) => [attempt.step_key, attempt])).values()]
  for (const { step_key, attempt, error } of latest.slice(-FAILURES_SHOWN)) {
    print()
    print(styled('bold', `${step_key}, attempt ${attempt}: `), error?.message ?? '')
    for (const line of linesOf(error?.details ?? null)) print(`  ${line}`)
  }
  const left = latest.length - FAILURES_SHOWN
  if (left > 0) note(styled('dim', `Add --json for the details of ${counted(left, 'earlier failure')}.`))
}
