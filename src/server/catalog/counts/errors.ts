/**
 * Errors are counted by kind, under a checksum. Their text may hold personal data, so it is read from a run's own row
 * when it is shown, and goes when that run is erased.
 */
import { fingerprint } from '../../../common/hash.ts'
import { clip } from '../../../common/json.ts'
import type { Run } from '../../../wire/runs.ts'
import type { Host } from '../../platform/ports.ts'

const KINDS_KEPT = 20
const MESSAGE_CHARS = 500
/** How far to look for another run of a kind, once its newest has been erased. */
const ROWS_SEARCHED = 100
/** Quoted text and words with a digit in them are mostly what differs from one run to the next. */
const PARTICULARS = /"[^"]*"|\B'[^']*'|[\w-]*\d[\w-]*/g

export interface ErrorCount {
  count: number
  /** These two find the newest run of the kind. */
  status: Run['status']
  createdAt: number
}

export type ErrorCounts = Record<string, ErrorCount>

export type ErrorExample = Pick<Run, 'error_code' | 'failed_step' | 'run_id'> & { message: string }

/** Long enough to tell a definition's errors apart, and too short to confirm a guess at one's text. */
export function errorKindOf({ status, error = '', error_code, failed_step = '' }: Run): string {
  const step = failed_step.replaceAll(/\[\d+\]/g, '')
  return fingerprint(status, error_code ?? '', step, clip(error, MESSAGE_CHARS).replaceAll(PARTICULARS, '#')).slice(
    0,
    4,
  )
}

export function addErrors(sum: ErrorCounts, more: ErrorCounts): void {
  for (const [kind, added] of Object.entries(more)) {
    const known = sum[kind]
    const newest = known && known.createdAt > added.createdAt ? known : added
    sum[kind] = { ...newest, count: (known?.count ?? 0) + added.count }
  }
}

/** Of kinds that are as common, the newer comes first, so that a new kind is not dropped for being new. */
export function commonest(errors: ErrorCounts, limit = KINDS_KEPT): [kind: string, ErrorCount][] {
  return Object.entries(errors)
    .sort(([, a], [, b]) => b.count - a.count || b.createdAt - a.createdAt)
    .slice(0, limit)
}

export function findExample(
  host: Host,
  definitionId: string,
  kind: string,
  { status, createdAt }: ErrorCount,
): ErrorExample | undefined {
  const query = `SELECT summary FROM runs WHERE status = ? AND definition_id = ? AND created_at <= ?
    ORDER BY created_at DESC, run_id DESC LIMIT ?`
  for (const limit of [1, ROWS_SEARCHED]) {
    for (const { summary } of host.sql<{ summary: string }>(query, status, definitionId, createdAt, limit)) {
      const run: Run = JSON.parse(summary)
      if (errorKindOf(run) !== kind) continue
      const { error = '', error_code, failed_step, run_id } = run
      return { message: clip(error, MESSAGE_CHARS), error_code, failed_step, run_id }
    }
  }
  return undefined
}
