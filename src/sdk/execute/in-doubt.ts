/** Tells a throw after which the body's request may have had its effect from one after which it plainly had none. */
import { StepFailure } from '../errors.ts'
import { faultByCode, faultByName, MAX_ERRORS, read, statusOf } from './fault-signs.ts'

const GATEWAY_TIMEOUT = 504
/** A handshake that failed. It will not pass, but nothing was sent. */
const BAD_CERTIFICATE = /CERT|^UNABLE_TO_VERIFY_LEAF_SIGNATURE$/
/** Aborting a request is how many programs time it out. */
const ABORT_NAMES: unknown[] = ['AbortError', 'CanceledError', 'APIUserAbortError']

/** Causes say more than a wrapper such as `fetch failed` does. Of several tries or errors, one in doubt is enough. */
export function isInDoubt(thrown: unknown): boolean {
  let left = MAX_ERRORS
  const decide = (error: unknown): boolean | undefined => {
    if (error instanceof StepFailure) return error.inDoubt
    const status = statusOf(error)
    if (status !== undefined) return status === GATEWAY_TIMEOUT
    const reasons = left-- > 0 ? [read(error, 'cause'), read(error, 'errors')].flat() : []
    const verdicts = reasons.filter((reason) => reason != null).map(decide)
    if (verdicts.includes(true)) return true
    if (verdicts.length > 0 && !verdicts.includes(undefined)) return false
    const fault = faultByCode(error) ?? faultByName(error)
    if (fault) return fault === 'lost'
    if (BAD_CERTIFICATE.test(String(read(error, 'code')))) return false
    return (
      [read(error, 'name'), read(error, 'constructor', 'name')].some((name) => ABORT_NAMES.includes(name)) || undefined
    )
  }
  return decide(thrown) ?? false
}
