import type { Json, JsonObject } from '../../common/json-types.ts'
import { parseJson, quoteInexactNumbers, refusalOfFlaw } from '../../common/parse-json.ts'
import type { HookRequest, HookScheme } from '../../wire/operations.ts'
import { decodeText } from '../http/body.ts'
import { type Delivery, SCHEMES, secretsOf } from './schemes.ts'

const CREDENTIAL_HEADER = /signature|authorization|cookie|token|secret|api-?key|jwt/
const SNIFFED_BYTES = 1_024

function readJson(text: string): Json {
  const { value, flaws } = parseJson(quoteInexactNumbers(text))
  if (flaws[0]) throw refusalOfFlaw(flaws[0])
  return value
}

/** A name that repeats gives a list. */
function readForm(text: string): JsonObject {
  const fields = new Map<string, string[]>()
  for (const [name, value] of new URLSearchParams(text)) {
    const values = fields.get(name) ?? []
    values.push(value)
    fields.set(name, values)
  }
  return Object.fromEntries([...fields].map(([name, values]) => [name, values.length > 1 ? values : (values[0] ?? '')]))
}

export function isForm({ request, bytes }: Delivery): boolean {
  const saysForm = request.headers.get('content-type')?.toLowerCase().includes('application/x-www-form-urlencoded')
  // `curl -d` calls JSON a form too.
  return saysForm === true && !/^\s*[[{]/.test(new TextDecoder().decode(bytes.subarray(0, SNIFFED_BYTES)))
}

export function bodyOf(delivery: Delivery, scheme: HookScheme): Json {
  const text = decodeText(delivery.bytes)
  if (text.trim() === '') return {}
  if (!isForm(delivery)) return readJson(text)
  const form = readForm(text)
  return SCHEMES[scheme].wrapsJson && typeof form.payload === 'string' ? readJson(form.payload) : form
}

/** Credentials are left out, so that no template can copy one into a run. */
export function headersOf({ request }: Delivery, hook: HookRequest): JsonObject {
  const headers = [...request.headers].filter(
    ([name, value]) => !CREDENTIAL_HEADER.test(name) && !secretsOf(hook).some((secret) => value.includes(secret)),
  )
  return Object.fromEntries(headers)
}
