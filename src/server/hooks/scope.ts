import { checkValueSize } from '../../definition/json.ts'
import { parseJson, refusalOfFlaw } from '../../definition/parse-json.ts'
import type { Json, JsonObject } from '../../definition/types.ts'
import type { HookRequest } from '../../protocol/operations.ts'
import { decodeText } from '../http/body.ts'
import { type Delivery, SCHEMES } from './schemes.ts'

const CREDENTIAL_HEADER = /signature|authorization|cookie|token|secret|api-?key|jwt/

function readJson(text: string): Json {
  const { value, flaws } = parseJson(text)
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

function readBody({ request, bytes }: Delivery, wrapsJson = false): Json {
  const text = decodeText(bytes)
  if (text.trim() === '') return {}
  // `curl -d` calls JSON a form too.
  const saysForm = request.headers.get('content-type')?.toLowerCase().includes('application/x-www-form-urlencoded')
  if (!saysForm || /^\s*[[{]/.test(text)) return readJson(text)
  const form = readForm(text)
  return wrapsJson && typeof form.payload === 'string' ? readJson(form.payload) : form
}

/** What a hook's guard and templates read. Credentials are left out, so that no template can copy one into a run. */
export function scopeOf(delivery: Delivery, { verify }: HookRequest): { body: Json; headers: JsonObject } {
  const body = readBody(delivery, SCHEMES[verify.scheme].wrapsJson)
  checkValueSize('body', body)
  const headers = [...delivery.request.headers].filter(
    ([name, value]) => !CREDENTIAL_HEADER.test(name) && !value.includes(verify.secret),
  )
  return { body, headers: Object.fromEntries(headers) }
}
