/** What came back from a call to a handler, and in plain words what is wrong with it. */
import { clip, isObject } from '../../../common/json.ts'
import type { JsonObject } from '../../../common/json-types.ts'
import { redactText } from '../../../common/redact-text.ts'
import type { HandlerRefusal } from '../../../wire/push.ts'
import type { Answered, Delivery } from '../../outbound/send.ts'

/** `failure` completes a sentence that begins "The endpoint". */
export type Outcome = { answer: JsonObject & { digest: string } } | { failure: string }

const REFUSALS = new Map<unknown, string>(
  Object.entries({
    unauthorized: 'refused the signature',
    bad_request: 'could not read the call',
    misconfigured: 'is not set up',
    engine_unreachable: 'could not work with the engine',
  } satisfies Record<HandlerRefusal['error'], string>),
)

export function readAnswer(delivery: Delivery): Outcome {
  if ('failure' in delivery) return delivery
  const body = parseObject(delivery.text)
  const { digest, error, message } = body
  if (delivery.status === 200 && typeof digest === 'string') return { answer: { ...body, digest } }
  const refusal = REFUSALS.get(error)
  if (!refusal || typeof message !== 'string') return { failure: describeStranger(delivery) }
  return { failure: `${refusal}: ${clip(redactText(message), 600).replace(/\.$/, '')}` }
}

/** Nothing of such a body is quoted, or the engine would read other servers' pages for whoever sets the address. */
function describeStranger({ status, contentType, text, page }: Answered): string {
  if (page) return `answered HTTP ${status} with ${page}`
  const what =
    /html/i.test(contentType) || /^\s*</.test(text) ? 'an HTML page' : "something other than a handler's answer"
  const advice = status === 401 || status === 403 ? '. A login or a firewall may stand before it' : ''
  const place =
    status < 300 || status === 404 || status === 405 ? '. Check that createHandler answers a POST there' : ''
  return `answered HTTP ${status} with ${what}${advice}${place}`
}

function parseObject(text: string): JsonObject {
  try {
    const value: unknown = JSON.parse(text)
    return isObject(value) ? value : {}
  } catch {
    return {}
  }
}
