/** Finds cron expressions that Vixie cron, Quartz, Spring, AWS EventBridge or Cloudflare reads otherwise than we do. */
import { CronPattern } from 'croner'

const DAYS = ['SUN', 'MON', 'TUE', 'WED', 'THU', 'FRI', 'SAT']

/** A number that stands for a day, unlike a step or the 2 of `FRI#2`. */
const DAY_NUMBER = /(?<![\d#/])\d+/g

/** With its weekdays as names. `sunday` is the number that a dialect gives to Sunday. */
function nameDays(weekdays: string, sunday: 0 | 1): string {
  return weekdays.replace(DAY_NUMBER, (number) => DAYS[(Number(number) - sunday) % 7] ?? number)
}

/** From Sunday on: 0 for a day that is left out. Throws if the field is malformed. */
function marksOf(weekdays: string): number[] {
  return new CronPattern(`0 0 * * ${weekdays}`, undefined, { sloppyRanges: true }).dayOfWeek
}

const listDays = (weekdays: string): string => DAYS.filter((_, day) => marksOf(weekdays)[day]).join(',')

const spell = (fields: string[]): string => `"${fields.join(' ')}"`

/** EventBridge also has six fields, and always has a `?` in one of its two day fields. */
function yearLast(fields: string[]): string | undefined {
  if (fields.length !== 6 || (fields[2] !== '?' && fields[4] !== '?')) return undefined
  const starred = fields.map((field) => (field === '?' ? '*' : field))
  const asAws = [...starred.slice(0, 4), nameDays(starred[4] ?? '', 1)]
  const secondsFirst = /^[\d*,/-]+$/.test(starred[4] ?? '') && !/\d{4}/.test(starred[5] ?? '')
  const readings = 'begins with seconds here, but begins with minutes and ends with the year in AWS EventBridge'
  return `${readings}. For minutes first, in every year, write ${spell(asAws)}${secondsFirst ? `; for seconds first, ${spell(starred)}` : ''}`
}

function questionMark(fields: string[]): string | undefined {
  const isDayField = (index: number): boolean => index === fields.length - 1 || index === fields.length - 3
  if (!fields.some((field, index) => field.includes('?') && !isDayField(index))) return undefined
  const readings = 'has a ? outside the day fields. That is every value here, but one value in some other crons'
  return `${readings}. Write * or a number in its place`
}

function weekdayNumbers(fields: string[]): string | undefined {
  // Five fields with none of Quartz's signs are plain Unix cron, in which 1 is Monday.
  if (fields.length === 5 && !/[?#]|\d[LW]/i.test(`${fields[2]} ${fields[4]}`)) return undefined
  const weekdays = fields.at(-1) ?? ''
  const numbers = weekdays.match(DAY_NUMBER)?.map(Number) ?? []
  // The dialects that count from 1 refuse a 0, so it shows which way the writer counts.
  if (numbers.some((number) => number < 1 || number > 7)) return undefined
  const [ours, theirs] = [nameDays(weekdays, 0), nameDays(weekdays, 1)]
  if (marksOf(weekdays).join() === marksOf(theirs).join()) return undefined
  const readings = `means ${ours} in Unix cron and Spring, but ${theirs} in Cloudflare, Quartz and AWS EventBridge`
  return `${readings}. Name the days: ${spell(fields.with(-1, ours))} or ${spell(fields.with(-1, theirs))}`
}

/** Spring, which has six fields, runs an open range of weekdays from Monday to Sunday. */
function weekdaySteps(fields: string[]): string | undefined {
  if (fields.length !== 6) return undefined
  const weekdays = fields.at(-1) ?? ''
  const inSpring = weekdays.replace(/(?<=^|,)(\*|\w+)\//g, (_, first) => `${first === '*' ? 1 : first}-7/`)
  const [ours, theirs] = [listDays(weekdays), listDays(inSpring)]
  if (ours === theirs) return undefined
  const readings = `means ${ours} in Quartz, but ${theirs} in Spring`
  return `${readings}. Name the days: ${spell(fields.with(-1, ours))} or ${spell(fields.with(-1, theirs))}`
}

function bothDayFields(fields: string[]): string | undefined {
  const [monthDays = '', , weekdays = ''] = fields.slice(-3)
  const days = [monthDays, weekdays]
  if (days.some((field) => field === '*' || field === '?') || weekdays.startsWith('+')) return undefined
  const dialect = fields.length === 6 ? 'Spring' : days.some((field) => field.startsWith('*')) && 'Vixie cron'
  if (!dialect) return undefined
  const readings = `means days that match either day field here, but days that match both in ${dialect}`
  return `${readings}. For both write ${spell(fields.with(-1, `+${weekdays}`))}; for either, make a schedule for each`
}

/** Both readings and the fix, to follow "which". Throws if the weekdays are malformed. */
export function ambiguityOf(cron: string): string | undefined {
  const fields = cron.trim().split(/\s+/)
  if (fields.length !== 5 && fields.length !== 6) return undefined
  return (
    yearLast(fields) ?? questionMark(fields) ?? weekdayNumbers(fields) ?? weekdaySteps(fields) ?? bothDayFields(fields)
  )
}
