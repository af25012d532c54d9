/** The answers that Cloudflare gives in a Worker's stead. Only their numbers are read, so no page is ever quoted. */

const FIREWALL = "Let this caller through in the zone's security rules"
const NO_ORIGIN = 'no Worker took the request, and no server answered behind the name. Check the routes and the address'

const MEANINGS: [codes: number[], meaning: string][] = [
  [[1101], 'the Worker threw an exception. Its log has the cause'],
  [[1102], 'the Worker ran out of CPU time or memory. The free plan allows 10 ms of CPU time for a request'],
  [[1027], "the account has used up the free plan's requests for the day. They begin again at midnight UTC"],
  [[1015], `a rate limit refused the request. ${FIREWALL}`],
  [[1019], 'Workers called each other more than 16 levels deep'],
  [[1042], 'a Worker may not call another of its zone by URL. Use a service binding'],
  [[1005, 1006, 1007, 1008, 1009, 1010, 1012, 1020, 1106], `a firewall rule refused the request. ${FIREWALL}`],
  [[1000, 1001, 1002, 1016, 1018, 1023], 'the name leads nowhere. Check the address and its DNS record'],
  [[1033], 'the tunnel behind the name is not connected'],
  [[521, 522, 523], NO_ORIGIN],
  [[520], 'the server behind Cloudflare gave an empty or broken answer'],
  [[524], 'the server behind Cloudflare took too long to answer'],
  [[525, 526], 'TLS to the server behind Cloudflare failed. Check its certificate'],
]

/** The plain-text, HTML and JSON forms of a page. */
const CODE_IN_PAGE = [
  /^error code: (\d{3,4})\b/,
  /class="cf-error-code">\s*(\d{3,4})\b/,
  /^(?=[\s\S]*cloudflare)[\s\S]*?\berror(?:[ _]?code)?(?:"|<\/span>)?:?\s*(?:<span[^>]*>)?(1\d{3})\b/i,
]

/** A page says what it is long before this. */
const SEARCHED_CHARS = 20_000

/** Such as "Cloudflare's error 1027: the account has…". Nothing for an answer that is not one of those pages. */
export function nameCloudflarePage(status: number, headers: Headers, text: string): string | undefined {
  if (status < 400) return undefined
  if (headers.get('cf-mitigated') === 'challenge')
    return `Cloudflare's challenge page, which only a browser can pass. ${FIREWALL}`
  const start = text.slice(0, SEARCHED_CHARS)
  const code = Number(
    /^\d{3,4}$/.exec(headers.get('cf-error-type') ?? '')?.[0] ??
      CODE_IN_PAGE.map((pattern) => pattern.exec(start)?.[1]).find(Boolean) ??
      ((status >= 520 && status <= 526) || status === 530 ? status : undefined),
  )
  if (!code)
    return status === 403 && start.includes('cf-error-details') ? `Cloudflare's block page. ${FIREWALL}` : undefined
  const meaning = MEANINGS.find(([codes]) => codes.includes(code))?.[1]
  return `Cloudflare's error ${code}${meaning ? `: ${meaning}` : ''}`
}
