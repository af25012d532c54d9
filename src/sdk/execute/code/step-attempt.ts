/** One attempt of a step from code. It is a job like any other, whose messages travel under its body's lease. */
import type { ErrorBody } from '../../../common/errors.ts'
import type { CodeStepRef, Lease, ReportAnswer, StepNews } from '../../../wire/steps.ts'
import { formatTraceparent, parseTraceparent, spanOfCodeStep } from '../../../wire/trace-context.ts'
import { type Runtime, steadyNow } from '../../runtime.ts'
import type { CountedBody, JobHost, JobSetting, Message, RunningJob } from '../host.ts'
import { failureIfRefused, isResult } from '../messages.ts'
import type { Call } from './call.ts'

/** A step that began unasked is shown as running once it has taken this long. */
const OPEN_AFTER_MS = 1_000

const RENEWED: ReportAnswer = { expires_at: '', reclaimed: false }

/** A body that has lost its lease is still told of a step that has its own. */
export type StepAnswer = StepNews | (ErrorBody & Pick<StepNews, 'lease' | 'answer'>)

/** What an attempt needs from its body's steps. */
export interface StepChannel {
  readonly host: JobHost
  readonly lease: Lease
  jobFor(call: Call, lease: Lease, host: JobHost): RunningJob
  send(call: Call, message: Message, step: Partial<CodeStepRef>): Promise<StepAnswer>
}

export class StepAttempt implements JobHost {
  readonly runtime: Runtime
  readonly setting: JobSetting
  readonly stopping = false
  readonly job: RunningJob
  readonly #call: Call
  readonly #channel: StepChannel
  readonly #lease: Lease
  readonly #beganAt: number
  /** Unset while the engine has not heard of the step. */
  leaseId: string | undefined
  /** Its first message must be answered before the next can name the lease. */
  #opening: Promise<unknown> | undefined

  /** With no `granted` lease it begins unasked, and its first message opens the step. */
  constructor(call: Call, channel: StepChannel, granted: Lease | undefined, counted: CountedBody | undefined) {
    const { host, lease: body } = channel
    this.runtime = host.runtime
    this.setting = { ...host.setting, timeLimit: undefined, count: counted && (() => counted) }
    this.#call = call
    this.#channel = channel
    this.#beganAt = steadyNow(host.runtime)
    this.leaseId = granted?.lease_id
    this.#lease = granted ?? leaseOfUnasked(body, call)
    this.job = channel.jobFor(call, this.#lease, this)
  }

  /** Resolves to the answer to its result, or to nothing if it has none. */
  async run(onEnd: () => void): Promise<ReportAnswer | undefined> {
    const open = (): void => void (this.leaseId ?? this.job.heartbeat())
    const cancelTimer = this.leaseId ? undefined : this.runtime.setTimer(open, OPEN_AFTER_MS)
    const message = await this.job.run()
    cancelTimer?.()
    if (message?.type === 'complete') this.#call.sent = message.members
    const sending = message && this.#send(message)
    onEnd()
    const answer = await sending
    if (!message || !answer || !isResult(message)) return undefined
    const refused = 'error' in answer && failureIfRefused(message, answer, this.#lease, this)
    return refused ? this.#send(refused) : answer
  }

  report(_lease: Lease, message: Message, onAnswer: (answer: ReportAnswer) => void): void {
    // Its lease was granted as started.
    if (message.type === 'started') onAnswer(RENEWED)
    else void this.#send(message).then((answer) => onAnswer(answer.answer ?? ('error' in answer ? answer : RENEWED)))
  }

  listen(): never {
    throw new Error('a step from code makes no steps')
  }

  async #send(message: Message): Promise<StepAnswer> {
    while (this.#opening) await this.#opening
    if (this.leaseId) return this.#channel.send(this.#call, message, { lease_id: this.leaseId })
    const { node, follows } = this.#call
    const opening = this.#channel.send(this.#call, message, {
      node,
      follows,
      ran_ms: Math.round(steadyNow(this.runtime) - this.#beganAt),
    })
    this.#opening = opening
    const answer = await opening
    this.#opening = undefined
    if (message.type === 'heartbeat') this.leaseId = this.#call.leaseId
    return answer
  }
}

function leaseOfUnasked(body: Lease, { name, node }: Call): Lease {
  const trace = parseTraceparent(body.traceparent)
  return {
    ...body,
    step_key: `${body.step_key}/${name}`,
    idempotency_key: `${body.idempotency_key}/${name}`,
    attempt: 0,
    // The engine gives spans with no parent that of their attempt.
    span_id: '',
    traceparent: trace ? formatTraceparent({ ...trace, spanId: spanOfCodeStep(body.span_id, name) }) : '',
    retry_any_throw: node.retry?.any_throw === true,
    deadline_ms: undefined,
    checkpoint: undefined,
    alone_ms: undefined,
    steps: undefined,
    stored_chunks: undefined,
  }
}
