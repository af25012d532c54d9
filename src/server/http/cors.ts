/** Pages of any origin may use a run token. It is no cookie, so a page that lacks it gains nothing. */

export function answerPreflight(method: string): Response {
  const headers = {
    'access-control-allow-origin': '*',
    'access-control-allow-methods': method,
    // A wildcard would not cover `authorization`.
    'access-control-allow-headers': 'authorization, content-type, last-event-id',
    'access-control-max-age': '86400',
  }
  return new Response(null, { status: 204, headers })
}

export function openToOrigins(response: Response): Response {
  response.headers.set('access-control-allow-origin', '*')
  response.headers.set('access-control-expose-headers', 'retry-after')
  // With the token in its URL, nothing else keeps a shared cache from storing the answer.
  response.headers.set('cache-control', 'no-store, no-transform')
  return response
}
