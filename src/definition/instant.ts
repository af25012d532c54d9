import { cached } from '../common/cached.ts'
import { RenderError } from '../common/errors.ts'
import { describeValue } from '../common/json.ts'
import type { Json } from '../common/json-types.ts'
import { DAY_MS } from '../common/limits.ts'

const DATE = String.raw`(?<date>\d{4}-\d\d-\d\d)`
const TIME = String.raw`(?<hour>\d\d):(?<minute>\d\d)(?::(?<second>\d\d)(?:\.(?<fraction>\d+))?)?`
const OFFSET = String.raw`z|[+-](?:[01]\d|2[0-3])(?::?[0-5]\d)?`
const TIMESTAMP = new RegExp(`^${DATE}(?:[t ]${TIME}(?<offset>${OFFSET})?)?$`, 'i')

/** Read as milliseconds this is in 1973, and read as seconds it is in the year 5138. */
const LEAST_EPOCH_MS = 1e11
/** Microseconds or nanoseconds of the years 2001 to 2128. Read as milliseconds they would mean never. */
const FINER_EPOCH = /^[1-4](?:\d{15}|\d{18})$/
/** The last instant that RFC 3339 can write. */
const LAST_INSTANT_MS = Date.parse('9999-12-31T23:59:59.999Z')

/** Intl knows the zones on every runtime, and loads nothing until one is used. Throws a RenderError for an unknown one. */
export const zoneFormat = cached(
  (timeZone): Intl.DateTimeFormat => {
    try {
      return new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' })
    } catch {
      throw new RenderError(`${describeValue(timeZone)} is not a time zone. Use an IANA name such as Europe/Paris.`)
    }
  },
  { max: 64 },
)

const ABBREVIATION = /^(?!GMT$|UCT$)[a-z]{2,3}T$/i

/** Throws a RenderError for a zone that must not be stored. `zoneFormat` still reads an abbreviation that already is. */
export function checkZone(name: string): void {
  // Runtimes read BST as Bangladesh, and EST as a zone with no summer time.
  if (ABBREVIATION.test(name)) {
    const advice = 'Use an IANA name such as America/New_York or Asia/Kolkata, or UTC.'
    throw new RenderError(`${describeValue(name)} is an abbreviation, which can mean more than one offset. ${advice}`)
  }
  zoneFormat(name)
}

/** Reads RFC 3339, a date, a local time or epoch milliseconds as epoch milliseconds. */
export function readInstant(value: Json, timeZone?: string): number {
  const text = typeof value === 'string' ? value.trim() : ''
  const isEpoch = typeof value === 'number' || /^\d+(\.\d+)?$/.test(text)
  return Math.min(isEpoch ? readEpoch(Number(value)) : readTimestamp(value, text, timeZone), LAST_INSTANT_MS)
}

function readEpoch(epoch: number): number {
  const isTooFine = FINER_EPOCH.test(String(Math.floor(epoch)))
  if (epoch >= LEAST_EPOCH_MS && !isTooFine) return Math.floor(epoch)
  const unit = isTooFine ? 'microseconds or nanoseconds' : 'seconds'
  throw new RenderError(`${epoch} looks like epoch ${unit}. Give epoch milliseconds, or an RFC 3339 time.`)
}

function readTimestamp(value: Json, text: string, timeZone: string | undefined): number {
  const refuse = (complaint: string): RenderError =>
    new RenderError(`The time is ${describeValue(value)}, ${complaint}.`)
  const fields = TIMESTAMP.exec(text)?.groups
  if (!fields) {
    throw refuse('which is not RFC 3339 (2030-03-04T09:00:00Z), a date (2030-03-04) or epoch milliseconds')
  }
  const { date = '', hour = '00', minute = '00', second = '00', fraction = '', offset } = fields
  const midnight = Date.parse(date)
  // Date.parse rolls 30 February over into March.
  const isRealDate = !Number.isNaN(midnight) && new Date(midnight).toISOString().startsWith(date)
  if (!isRealDate) throw refuse('and the calendar has no such date')
  // Second 60 is a leap second, and is read as the start of the next minute.
  if (Number(hour) > 23 || Number(minute) > 59 || Number(second) > 60) throw refuse('and a day has no such time')
  const wallMs = midnight + clockMs(hour, minute, second) + Number(fraction.slice(0, 3).padEnd(3, '0'))
  if (offset) return wallMs - offsetMs(offset)
  if (timeZone !== undefined) return instantInZone(wallMs, timeZone)
  if (fields.hour) throw refuse('which has no offset. Add one, such as Z, or set time_zone')
  return wallMs
}

/** A time that the clocks repeat means its first occurrence; one that they skip moves forward by the gap. */
function instantInZone(wallMs: number, timeZone: string): number {
  const offsetAt = (instantMs: number): number => offsetMs(zoneFormat(timeZone).format(instantMs))
  const before = offsetAt(wallMs - DAY_MS)
  const fitting = [before, offsetAt(wallMs + DAY_MS)].find((offset) => offsetAt(wallMs - offset) === offset)
  return wallMs - (fitting ?? before)
}

/** Reads the offset that ends a text, such as `+05:30`. With none, as in `Z` or `GMT`, it is zero. */
function offsetMs(text: string): number {
  const [, sign, hours = '0', minutes = '0', seconds = '0'] = /([+-])(\d\d):?(\d\d)?:?(\d\d)?$/.exec(text) ?? []
  return (sign === '-' ? -1 : 1) * clockMs(hours, minutes, seconds)
}

function clockMs(hours: string, minutes: string, seconds: string): number {
  return ((Number(hours) * 60 + Number(minutes)) * 60 + Number(seconds)) * 1_000
}
