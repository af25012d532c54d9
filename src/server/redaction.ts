import { isObject, setMember } from '../common/json.ts'
import type { Json, JsonObject } from '../common/json-types.ts'
import { pack, packedOf, unpack, writeJson } from '../common/packed.ts'
import { HIDDEN, hideCards, hideShapes, redactText, SECRET_NAME } from '../common/redact-text.ts'
import type { Run } from '../wire/runs.ts'
import type { Span, StepError } from '../wire/steps.ts'

const SECRET_KEY = new RegExp(`(?:${SECRET_NAME})$`, 'i')
const ID_KEY = /(?:^|[_.-])ids?$|[a-z]I[dD]s?$/

/** Hides credentials, e-mail addresses and card numbers in what a body wrote. Ids, times and usage stay as they are. */
export function redactSpans(spans: Span[]): Span[] {
  return spans.map((span) => {
    const clean = { ...span, name: redactText(span.name) }
    if (span.attributes) clean.attributes = keepingPacked(span.attributes, redactMembers)
    for (const field of ['input', 'output', 'error'] as const) {
      if (span[field] !== undefined) clean[field] = keepingPacked(span[field], (value) => redact(value, field))
    }
    return clean
  })
}

/** Or the copies of all of a report's large values would be in memory together. */
function keepingPacked<Value>(value: Value, copy: (value: Value) => Value): Value {
  return packedOf(value) ? pack(writeJson(copy(unpack(value)))) : copy(value)
}

/** The run as it may be shown away from its own record. */
export function redactErrors(run: Run): Run {
  const compensations = run.compensations?.map(({ error, ...outcome }) => ({
    ...outcome,
    error: error && (redactMembers({ ...error }) as unknown as StepError),
  }))
  return { ...run, error: run.error && redactText(run.error), compensations }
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
  if (typeof value === 'string') return ID_KEY.test(key) ? hideShapes(value) : redactText(value)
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
