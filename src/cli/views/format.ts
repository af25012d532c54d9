import { clip } from '../../common/json.ts'
import type { Json } from '../../common/json-types.ts'
import { type Piece, styled } from '../terminal.ts'

const PREVIEW_CHARS = 200

const COLOUR_OF_STATUS: Record<string, 'green' | 'red' | 'dim' | undefined> = {
  succeeded: 'green',
  failed: 'red',
  timed_out: 'red',
  cancelled: 'dim',
  skipped: 'dim',
  stopped: 'dim',
  set_aside: 'red',
  active: 'green',
  failing: 'red',
  delivered: 'green',
  given_up: 'red',
}

export function status(text: string): Piece {
  return styled(COLOUR_OF_STATUS[text] ?? 'yellow', text)
}

/** What was cut short from outside is reported with the error class `cancelled`, and is no failure of its own. */
export function outcomeOf(step: { status: string; stopped?: boolean; error?: { class: string } }): string {
  if (step.stopped) return 'stopped'
  return step.error?.class === 'cancelled' ? 'cancelled' : step.status
}

export const UNITS = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['m', 60_000],
  ['s', 1_000],
] as const

/** From `start` to `end`, or to now. */
export function elapsed(start: string, end?: string): string {
  return duration(Math.max(0, (end ? Date.parse(end) : Date.now()) - Date.parse(start)))
}

/** In the largest unit that fits. */
export function duration(ms: number): string {
  const [unit, size] = UNITS.find(([, size]) => ms >= size) ?? ['ms', 1]
  return `${Number((ms / size).toFixed(1))}${unit}`
}

/** An RFC 3339 time without its fraction of a second. */
export function instant(time: string | undefined): string | undefined {
  return time?.replace(/\.\d+/, '')
}

export function dollars(amount: number | undefined): string | undefined {
  return amount ? `$${Number(amount.toFixed(6))}` : undefined
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`
}

/** The start of a value. `--json` gives all of it. */
export function preview(value: Json | undefined): string | undefined {
  return value === undefined ? undefined : clip(JSON.stringify(value), PREVIEW_CHARS)
}
