/** The token that one call to an endpoint carries. Its key never leaves the engine, so a handler cannot make one. */
import { readToken, signToken } from '../../common/token.ts'

const USE = 'endpoint call'

export interface CallClaims {
  project: string
  endpoint: string
  callId: string
  /** Missing in the token with which a handler only shows that it can reach the engine. */
  runId?: string
  workerId: string
  expiresAt: number
}

export const signCallToken = (key: string, claims: CallClaims): string => signToken(key, { use: USE, ...claims })

/** Nothing for text that is no call's token. The claims count only once `isSignedBy` holds. */
export function readCallToken(text: string): { claims: CallClaims; isSignedBy(key: string): boolean } | undefined {
  const token = readToken(text)
  if (token?.claims.use !== USE) return undefined
  // These two choose the object that is asked for the key.
  const isName = (value: unknown): boolean => typeof value === 'string' && /^[ -.0-~]{1,128}$/.test(value)
  if (!isName(token.claims.project) || !isName(token.claims.endpoint)) return undefined
  return { claims: token.claims as unknown as CallClaims, isSignedBy: token.isSignedBy }
}
