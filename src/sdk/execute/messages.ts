/** What a job tells the engine about its lease. */
import type { ErrorBody } from '../../common/errors.ts'
import type { JsonObject } from '../../common/json-types.ts'
import type { Lease, ReportAnswer, StepError } from '../../wire/steps.ts'
import { StepFailure } from '../errors.ts'
import { storedText } from '../json-text.ts'
import { stepErrorOf } from './failure.ts'
import type { JobHost, Message } from './host.ts'

export const RELEASE: Message = { type: 'release', members: '' }

export const isResult = (message: Message | undefined): boolean =>
  message?.type === 'complete' || message?.type === 'fail'

/** The message with more members, each with a leading comma. */
export const withMembers = (message: Message, members: string): Message => ({
  ...message,
  members: message.members + members,
})

export function itemText({ lease_id }: Lease, { type, members }: Message): string {
  return `{"lease_id":${JSON.stringify(lease_id)},"type":"${type}"${members}}`
}

export function failure(error: StepError): Message {
  return { type: 'fail', members: `,"error":${JSON.stringify(error)}` }
}

/** Throws if a value cannot be stored. */
export function completion(output: unknown, statePatch: JsonObject | undefined): Message {
  const state = statePatch ? `,"state":${storedText('state', statePatch)}` : ''
  return { type: 'complete', members: `,"output":${storedText('output', output)}${state}` }
}

/** Tells the worker's owner of the failure, and gives the message that tells the engine. */
export function failureOf(thrown: unknown, lease: Lease, host: JobHost, known?: Partial<StepError>): Message {
  const error = { ...stepErrorOf(thrown, lease, host.runtime.now()), ...known }
  const { run_id: runId, definition_id: definitionId, step_key: stepKey, attempt } = lease
  host.setting.onStepFailure({ runId, definitionId, stepKey, attempt, error, thrown })
  return failure(error)
}

/** The engine will not take what was sent, and the lease stands. */
export const isRefusal = ({ error }: ErrorBody): boolean => error === 'bad_request' || error === 'payload_too_large'

/** A refused result becomes a failure. Otherwise the lease would expire, and the body run again to the same refusal. */
export function failureIfRefused(
  result: Message,
  answer: ReportAnswer,
  lease: Lease,
  host: JobHost,
): Message | undefined {
  if (!('error' in answer) || !isRefusal(answer)) return undefined
  const failed = failureOf(new StepFailure(answer.message, { class: 'invalid_input', inDoubt: true }), lease, host)
  // What the body spent is still charged, unless that is what was refused.
  return answer.field?.includes('usage') ? failed : withMembers(failed, result.usage ?? '')
}

export function losesLease({ error }: ErrorBody): boolean {
  return error === 'conflict' || error === 'not_found' || error === 'unauthorized' || error === 'forbidden'
}
