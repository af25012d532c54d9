import { sameSecret } from '../../common/same-secret.ts'
import { REPLAY_WINDOW_MS, standardSignature } from '../../common/standard-webhooks.ts'

/** Says what is wrong with a call's signature, if anything is. */
export function signatureFault(headers: Headers, body: Uint8Array, secrets: string[], now: number): string | undefined {
  const [id, timestamp, signatures] = ['id', 'timestamp', 'signature'].map((name) => headers.get(`webhook-${name}`))
  if (!id || !timestamp || !signatures)
    return 'the call lacks the headers webhook-id, webhook-timestamp and webhook-signature'
  const expected = secrets.map((secret) => standardSignature(secret, id, timestamp, body))
  if (!signatures.split(' ').some((offered) => expected.some((signature) => sameSecret(offered, signature)))) {
    return 'its secret is not the one that the call was signed with, or the body was changed on the way'
  }
  if (Math.abs(now - Number(timestamp) * 1000) <= REPLAY_WINDOW_MS) return undefined
  return `the call was signed more than ${REPLAY_WINDOW_MS / 1000} seconds from the time on its clock`
}
