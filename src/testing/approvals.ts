import { readToken } from '../common/token.ts'
import type { Fetch } from '../sdk/client/transport.ts'

/** Sends the form that the page's button for `choice` would. */
export async function pressButton(fetch: Fetch, link: string, choice: string): Promise<void> {
  const choices = readToken(new URL(link).searchParams.get('token') ?? '')?.claims.choices
  if (!Array.isArray(choices)) throw new TypeError('the link must be one that ctx.approvalLink gave')
  if (!choices.includes(choice))
    throw new RangeError(`the link has no choice "${choice}"; it has ${choices.join(', ')}`)
  const { status } = await fetch(link, { method: 'POST', body: `choice=${choices.indexOf(choice)}` })
  if (status >= 400) throw new Error(`the approval page answered with the status ${status}`)
}
