import { describeValue } from '../../common/json.ts'
import { signToken } from '../../common/token.ts'
import { type ApprovalClaims, flawOfApproval } from '../../wire/approvals.ts'
import type { Lease } from '../../wire/steps.ts'
import type { ApprovalOptions } from '../context.ts'
import { StepFailure } from '../errors.ts'
import { isStepName } from './code/rules.ts'

const refused = (reason: string): StepFailure => new StepFailure(`approvalLink: ${reason}`, { class: 'invalid_input' })

/** By a body's lease, the first wait that it named and that its definition lacks. */
const namedForLater = new WeakMap<Lease, string>()

/** A wait of the definition, in the body's item or round or around it, or else one that the body makes from code. */
function waitKeyOf(lease: Lease, waitId: string): string {
  const waits = lease.approvals?.waits ?? {}
  const key = Object.hasOwn(waits, waitId) ? waits[waitId] : undefined
  if (key !== undefined) return key
  if (lease.effect === 'at_most_once' || !isStepName(waitId)) throw noSuchWait(lease, waitId)
  if (!namedForLater.has(lease)) namedForLater.set(lease, waitId)
  return `${lease.step_key}/${waitId}`
}

function noSuchWait({ approvals, step_key }: Lease, waitId: string): StepFailure {
  const known = Object.keys(approvals?.waits ?? {}).join(', ') || 'none'
  return refused(`${step_key} made no wait ${describeValue(waitId)}, and the waits that it can name are: ${known}.`)
}

/** For a body that has returned without making a step: a link to a wait that it was to make can never work. */
export function checkLinksOfPlainBody(lease: Lease): void {
  const waitId = namedForLater.get(lease)
  if (waitId !== undefined) throw noSuchWait(lease, waitId)
}

/** `lease` is the body's, also for a link that one of its steps makes. */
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
