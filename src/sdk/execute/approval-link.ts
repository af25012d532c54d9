import { describeValue } from '../../common/json.ts'
import { signToken } from '../../common/token.ts'
import { type ApprovalClaims, flawOfApproval } from '../../wire/approvals.ts'
import type { Lease } from '../../wire/steps.ts'
import type { ApprovalOptions } from '../context.ts'
import { StepFailure } from '../errors.ts'

const refused = (reason: string): StepFailure => new StepFailure(`approvalLink: ${reason}`, { class: 'invalid_input' })

/** The step key of the wait that `waitId` names, as seen from the lease's step. */
function waitKeyOf({ approvals, step_key }: Lease, waitId: string): string {
  const waits = new Map(Object.entries(approvals?.waits ?? {}))
  const key = waits.get(waitId)
  if (key !== undefined) return key
  const known = waits.size > 0 ? `it can name ${[...waits.keys()].join(', ')}` : 'it can name none'
  throw refused(`there is no wait ${describeValue(waitId)} in the item or round of ${step_key} or around it; ${known}.`)
}

export function approvalLinkOf(lease: Lease, waitId: string, options: ApprovalOptions): string {
  const { approvals, step_key } = lease
  if (!approvals)
    throw refused("set the engine's variable STEPWARD_PUBLIC_URL to the http(s):// address at which people reach it.")
  if (approvals.key === undefined) {
    throw refused(
      `${step_key} may make no links, since whoever makes one can approve the wait. A step in a named pool needs approvalLinks: true.`,
    )
  }
  const claims: ApprovalClaims = {
    step_key: waitKeyOf(lease, waitId),
    question: options?.question,
    choices: options?.choices,
  }
  const flaw = flawOfApproval(claims)
  if (flaw) throw refused(`${flaw}.`)
  return `${approvals.url}?token=${signToken(approvals.key, claims)}`
}
