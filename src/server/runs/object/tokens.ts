/** What a run does with its secret, which never leaves the object. */
import { readToken, signToken } from '../../../common/token.ts'
import { type Approval, approvalAt, approvalKeyOf, secretOf } from '../../../engine/index.ts'
import type { RunSession } from './session.ts'

export function signWithSecret(session: RunSession, claims: object): string {
  return signToken(secretOf(session.run) ?? session.apply({ type: 'make_secret' }), claims)
}

/** `keyOf` gives the key for the token's purpose. A run that is being erased has signed nothing. */
export function hasSigned(session: RunSession | undefined, token: string, keyOf = (secret: string) => secret): boolean {
  const secret = session && !session.outbox.notes.erasure ? secretOf(session.run) : undefined
  return secret !== undefined && readToken(token)?.isSignedBy(keyOf(secret)) === true
}

export async function visitApproval(
  session: RunSession | undefined,
  { token, stepKey, choice }: { token: string; stepKey: string; choice?: string },
): Promise<Approval | null> {
  if (!session || !hasSigned(session, token, approvalKeyOf)) return null
  if (choice === undefined) return approvalAt(session.run, stepKey, session.platform.now())
  return session.applyForRouter({ type: 'choose', stepKey, choice })
}
