import { isObject, setMember } from '../definition/json.ts'
import type { Json, JsonObject } from '../definition/types.ts'
import type { Span } from '../protocol/steps.ts'

const HIDDEN = '[redacted]'

// Every repeat below is bounded, or can begin only once in a run of its characters, so each search is linear.

/** How the name of a credential ends. `input_tokens` and `token_count` do not. */
const SECRET_NAME = [
  'pass(?:word|wd|phrase)s?|pwd|secrets?|token|jwt|authorization|cookies?|credentials?|cv[cv]',
  '(?:api|access|secret|private|signing|encryption|admin|auth|license|subscription)[ _.-]?keys?|card[ _-]?number',
].join('|')
const SECRET_KEY = new RegExp(`(?:${SECRET_NAME})$`, 'i')
const ID_KEY = /(?:^|[_.-])ids?$|[a-z]I[dD]s?$/

const CREDENTIAL_SHAPES = [
  String.raw`swkey_\w{16}`,
  String.raw`sk-[\w-]{16}`,
  String.raw`(?:[rs]k_(?:live|test)|whsec)_[\w+/=]{8}[\w+/=]*`,
  '(?:gh[oprsu]|github_pat|npm|hf|gsk)_[A-Za-z0-9]{20}',
  String.raw`(?:xox[abeprs]|xapp|glpat)-[\w-]{10}`,
  'A[KS]IA[A-Z0-9]{16}',
  String.raw`AIza[\w-]{30}`,
  String.raw`eyJ[\w-]+\.[\w-]+\.`,
]

const LATIN = String.raw`\w\u00c0-\u024f`

/** What to hide in text. The first group is kept. */
const SHAPES = [
  /()-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]{0,30}PRIVATE KEY-----|$)/g,
  /(:\/\/[^\s:/@]{0,256}:)[^\s/@]{1,256}(?=@)/g,
  /(\b(?:set-)?cookie: {0,4})[^\r\n"]+/gi,
  // A word such as "bearer instrument" has no digit and is short.
  /(\bbearer {1,4})(?=[\w.~+/-]{20}|[\w.~+/-]{0,20}\d)[\w.~+/=-]+/gi,
  new RegExp(String.raw`((?:${SECRET_NAME})\\?["']? {0,4}[:=] {0,4}\\?")(?:[^"\\]|\\[^"]){1,8192}`, 'gi'),
  new RegExp(
    String.raw`((?:${SECRET_NAME})'? {0,4}[:=] {0,4}'?(?:(?:basic|bearer|token) )?)(?!(?:bearer )?\[redacted)[^\s"'&,;\\]+`,
    'gi',
  ),
  new RegExp(String.raw`()(?<![\w-])(?:${CREDENTIAL_SHAPES.join('|')})[\w-]*`, 'g'),
  new RegExp(String.raw`()(?<![${LATIN}.%+-])[${LATIN}.%+-]{1,256}@[${LATIN}.-]{1,253}\.[a-z]{2,24}`, 'gi'),
]

/** Digits run together or grouped as on a card, that are no part of a longer id or of a decimal. */
const CARD_DIGITS =
  /(?<!\w|\w-|\d\.)(?=2[2-7]|[3-6])(?:\d{13,19}|\d{4}([ -])(?:\d{4}\1\d{4}\1\d{4}|\d{6}\1\d{4,5}))(?!\w|-\w|\.\d)/g

/** Hides credentials, e-mail addresses and card numbers in what a body wrote. Ids, times and usage stay as they are. */
export function redactSpans(spans: Span[]): Span[] {
  return spans.map((span) => {
    const clean = { ...span, name: redactText(span.name) }
    if (span.attributes) clean.attributes = redactMembers(span.attributes)
    for (const field of ['input', 'output', 'error'] as const) {
      if (span[field] !== undefined) clean[field] = redact(span[field], field)
    }
    return clean
  })
}

/** `key` is the name that the value, or the array it is in, goes by. */
function redact(value: Json, key: string): Json {
  if (Array.isArray(value)) {
    // Headers often travel as [name, value] pairs.
    const [name, member] = value
    if (value.length === 2 && typeof name === 'string' && isSecret(name, member)) return [redactText(name), HIDDEN]
    return value.map((item) => redact(item, key))
  }
  if (isObject(value)) return redactMembers(value)
  if (typeof value === 'string') return redactText(value, ID_KEY.test(key))
  const isCard = typeof value === 'number' && value >= 1e12 && !ID_KEY.test(key) && hideCards(String(value)) === HIDDEN
  return isCard ? HIDDEN : value
}

function redactMembers(object: JsonObject): JsonObject {
  const clean: JsonObject = {}
  for (const [index, [key, value]] of Object.entries(object).entries()) {
    const shownKey = redactText(key)
    // Numbered, or two hidden keys would become one.
    const name = shownKey === key ? key : `${shownKey} ${index}`
    setMember(clean, name, isSecret(key, value) ? HIDDEN : redact(value, key.slice(-8)))
  }
  return clean
}

function isSecret(key: string, value: Json | undefined): boolean {
  if (value === null || typeof value === 'boolean') return false
  // A number under a name like `time_to_first_token` is a measurement.
  return SECRET_KEY.test(key) && !(typeof value === 'number' && /token$/i.test(key))
}

function redactText(text: string, isId = false): string {
  if (text.length < 5) return text
  const clean = SHAPES.reduce((shown, shape) => shown.replace(shape, `$1${HIDDEN}`), text)
  return isId ? clean : hideCards(clean)
}

function hideCards(text: string): string {
  return text.replace(CARD_DIGITS, (digits) => (passesLuhn(digits.replace(/\D/g, '')) ? HIDDEN : digits))
}

function passesLuhn(digits: string): boolean {
  let sum = 0
  for (const [position, digit] of [...digits].reverse().entries()) {
    const weighted = Number(digit) * (position % 2 === 0 ? 1 : 2)
    sum += weighted > 9 ? weighted - 9 : weighted
  }
  return sum % 10 === 0
}
