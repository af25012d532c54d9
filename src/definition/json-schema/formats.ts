/** The standard formats, widened to the spellings that Zod and pydantic take for the types that they write so. */
import { format as STANDARD } from '@cfworker/json-schema'

type Format = (text: string) => boolean

/** Past this the library's expressions run out of stack. */
const MAX_FORMATTED_CHARS = 500_000

const TIME = /^(?:[01]\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:[.,]\d+)?)?(?:z|[+-](?:[01]\d|2[0-3]):?[0-5]\d)?$/i
const PLAIN_EMAIL = /^[\w'+-]+(?:\.[\w'+-]+)*@(?:[a-z\d][a-z\d-]*\.)+[a-z]{2,}$/i
const AMOUNT = String.raw`\d+(?:[.,]\d+)?`
const units = (letters: string): string => [...letters].map((letter) => `(?:${AMOUNT}${letter})?`).join('')
const ISO_DURATION = new RegExp(String.raw`^[+-]?P(?=T?\d)${units('YMWD')}(?:T${units('HMS')})?$`)
/** As Python prints one: `2 days, 3:04:05`. */
const CLOCK_DURATION = /^[+-]?(?=\d)(?:\d+ ?d(?:ays?)?,? ?)?(?:\d+:[0-5]\d(?::[0-5]\d(?:\.\d+)?)?)?$/i

const standard = (name: string, text: string): boolean => STANDARD[name]?.(text) === true
const isTime: Format = (text) => TIME.test(text) || standard('time', text)

function isDateTime(text: string): boolean {
  if (!standard('date', text.slice(0, 10))) return false
  return text.length === 10 || (/[t _]/i.test(text.charAt(10)) && isTime(text.slice(11)))
}

const FORMATS = new Map<string, Format>(
  Object.entries({
    ...STANDARD,
    'date-time': isDateTime,
    date: (text) => isDateTime(text) && !/[1-9]/.test(text.slice(10)),
    time: isTime,
    duration: (text) => ISO_DURATION.test(text) || CLOCK_DURATION.test(text),
    uri: (text) => URL.canParse(text),
    email: (text) => PLAIN_EMAIL.test(text) || standard('idn-email', text),
    // The library takes any label with two hyphens in a row for Punycode.
    hostname: (text) => standard('hostname', text.replace(/\.$/, '').replace(/(?<=\w)-+(?=-)/g, 'x')),
    ipv6: (text) => standard('ipv6', text.replace(/%[\w.-]+$/, '')),
    uuid: (text) => /^[\da-f]{32}$/i.test(text) || standard('uuid', text.replace(/^urn:uuid:|^\{(.*)\}$/, '$1')),
  } satisfies Record<string, Format>),
)
// The library's check of `url` backtracks, and its check of `regex` compiles the input.
FORMATS.delete('url')
FORMATS.delete('regex')

/** A format that is not known is an annotation, which any text fits. */
export function fitsFormat(text: string, name: string): boolean {
  const fits = FORMATS.get(name)
  return !fits || (text.length <= MAX_FORMATTED_CHARS && fits(text))
}
