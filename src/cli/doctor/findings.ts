import { messageOf } from '../../sdk/errors.ts'
import { print, styled } from '../terminal.ts'

export type CheckName = 'engine' | 'keys' | 'place' | 'kv' | 'cron' | 'release' | 'alarms' | 'run' | 'speed' | 'cleanup'

/** Only `failed` fails the command. */
export interface Finding {
  status: 'ok' | 'pending' | 'skipped' | 'warning' | 'failed'
  message: string
  fix?: string
}

export interface Checked extends Finding {
  check: CheckName
}

export const SEE_LOGS =
  "The Worker's logs, or npx wrangler tail, say why. On the free plan, also see whether a daily limit is spent."

const COLOURS = { ok: 'green', pending: 'yellow', skipped: 'dim', warning: 'yellow', failed: 'red' } as const
const COLUMN = 9

export const ok = (message: string): Finding => ({ status: 'ok', message })
export const skipped = (message: string): Finding => ({ status: 'skipped', message })
export const failed = (message: string, fix: string): Finding => ({ status: 'failed', message, fix })

/** For an error that a check did not expect. */
export const failedWith = (error: unknown): Finding => failed(messageOf(error), SEE_LOGS)

export function printFinding({ check, status, message, fix }: Checked): void {
  print(styled(COLOURS[status], status.padEnd(COLUMN)), check.padEnd(COLUMN), message)
  if (fix) print(' '.repeat(2 * COLUMN), `Fix: ${fix}`)
}
