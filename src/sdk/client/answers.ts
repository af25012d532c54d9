/** Tells the engine's answers from those of whatever stands before it: a proxy, a firewall, or Cloudflare itself. */
import { nameCloudflarePage } from '../../common/cloudflare-pages.ts'
import { type ErrorBody, STATUS_OF_ERROR } from '../../common/errors.ts'
import { ApiError } from '../errors.ts'
import { retryAfterMsOf } from '../retry-after.ts'

/** An answer that did not come from the engine. */
export class ProxyError extends ApiError {}

export function parseAnswer(text: string): unknown {
  try {
    return JSON.parse(text)
  } catch {
    return undefined
  }
}

/** For an error status, or a body that is not what the route gives. `reached` is whether the engine has ever answered. */
export function errorOf({ status, headers }: Response, text: string, nowMs: number, reached: boolean): ApiError {
  const retryAfterMs = retryAfterMsOf(headers, nowMs)
  const body = parseAnswer(text) as Partial<ErrorBody> | null | undefined
  if (status >= 400 && Object.hasOwn(STATUS_OF_ERROR, String(body?.error)) && typeof body?.message === 'string')
    return new ApiError(status, body as ErrorBody, retryAfterMs)
  const page = nameCloudflarePage(status, headers, text)
  const advice =
    status === 413
      ? 'raise the limit on the size of requests in the proxy before it'
      : `check ${reached ? 'the proxy or firewall before it' : 'the url'}`
  const message = page
    ? `HTTP ${status} is ${page}`
    : `HTTP ${status} came from something other than a Stepward engine; ${advice}`
  return new ProxyError(status, { error: 'unavailable', message }, retryAfterMs)
}

/** Calls `onBytes` as each part of the body arrives. */
export async function readText({ body }: Response, onBytes: () => void): Promise<string> {
  const reader = body?.getReader()
  const decoder = new TextDecoder()
  let text = ''
  for (let part = await reader?.read(); part && !part.done; part = await reader?.read()) {
    onBytes()
    text += decoder.decode(part.value, { stream: true })
  }
  return text + decoder.decode()
}
