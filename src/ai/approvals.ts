/** Turns a tool call that needs a person's approval into a step that sends a link, and a wait. */
import type { ModelMessage, ToolApprovalConfiguration, ToolApprovalStatus, ToolSet } from 'ai'
import { clip } from '../common/json.ts'
import type { AttemptContext } from '../sdk/context.ts'
import { StepFailedError } from '../sdk/errors.ts'
import { DEFAULT_RETRY, type ToolLoop } from './tool-loop.ts'

export interface ApprovalRequest {
  /** Whoever has it can decide, so send it to the approver alone. */
  link: string
  /** What the link's page asks: the `reason` that `toolApproval` gave, or else the tool's name and input. */
  question: string
  toolName: string
  toolCallId: string
  input: unknown
}

export type OnApproval = (request: ApprovalRequest, step: AttemptContext) => unknown

type ToolCall = Pick<ApprovalRequest, 'toolName' | 'toolCallId' | 'input'>
type Status = Exclude<ToolApprovalStatus, string | undefined>
type Rule = ToolApprovalStatus | (() => ToolApprovalStatus | PromiseLike<ToolApprovalStatus>)
type Configuration = ToolApprovalConfiguration<ToolSet, unknown>

const EVENT = 'tool_approval'
const APPROVE = 'Approve'
/** At three bytes each, within what a link holds. */
const MAX_QUESTION_CHARS = 660

const normalised = (status: ToolApprovalStatus = 'not-applicable'): Status =>
  typeof status === 'string' ? { type: status } : status

export class Approvals {
  readonly #loop: ToolLoop
  readonly #onApproval: OnApproval | undefined
  readonly #timeoutMs: number

  constructor(loop: ToolLoop, onApproval: OnApproval | undefined, timeoutMs: number) {
    this.#loop = loop
    this.#onApproval = onApproval
    this.#timeoutMs = timeoutMs
  }

  /** The same rules, in the same shape, except that none of them leaves a call undecided. */
  around(given: Configuration = {}, tools: ToolSet): Configuration {
    if (typeof given === 'function') return (options) => this.#decide(options.toolCall, () => given(options))
    const entries = Object.entries(tools).map(([toolName, { needsApproval }]) => {
      const own = Object.hasOwn(given, toolName) ? given[toolName] : undefined
      type Options = { toolCallId: string; messages: ModelMessage[]; toolContext: never; runtimeContext: unknown }
      const decide = (input: never, options: Options): Promise<Status> => {
        const { toolCallId, messages, toolContext: context } = options
        const statusOf = (needed: unknown) => (needed ? 'user-approval' : undefined)
        const ofTool: Rule =
          typeof needsApproval === 'function'
            ? async () => statusOf(await needsApproval(input, { toolCallId, messages, context }))
            : statusOf(needsApproval)
        const rule = typeof own === 'function' ? () => own(input, options) : (own ?? ofTool)
        return this.#decide({ toolName, toolCallId, input }, rule)
      }
      return [toolName, decide]
    })
    return Object.fromEntries(entries)
  }

  async #decide(call: ToolCall, rule: Rule): Promise<Status> {
    if (typeof rule !== 'function' && normalised(rule).type !== 'user-approval') return normalised(rule)
    const loop = this.#loop
    const name = loop.nextToolStep('ask', call.toolCallId, call.toolName)
    const wait = `${name}.answer`
    // A rule is asked inside the step. If it changed its mind in a later pass, a denied call could run after all.
    const ask = async (step: AttemptContext) => {
      const status = normalised(typeof rule === 'function' ? await rule() : rule)
      return { status, sent: status.type === 'user-approval' ? await this.#send(step, wait, call, status) : undefined }
    }
    const { status } = await loop.step(name, ask, { retry: DEFAULT_RETRY }).catch(loop.fail)
    if (status.type !== 'user-approval') return status
    loop.openCalls.set(call.toolCallId, { approvalId: wait })
    try {
      // A signal that came earlier was meant for another call.
      const options = { event: EVENT, timeoutMs: this.#timeoutMs, acceptParked: false }
      const answer = await loop.ctx.waitFor<{ choice?: unknown } | null>(wait, options)
      return answer?.choice === APPROVE ? { type: 'approved' } : { type: 'denied', reason: 'A person denied it.' }
    } catch (error) {
      const timedOut = error instanceof StepFailedError && error.timedOut
      return timedOut ? { type: 'denied', reason: 'Nobody approved it in time.' } : loop.fail(error)
    }
  }

  async #send(step: AttemptContext, wait: string, call: ToolCall, { reason }: Status): Promise<unknown> {
    const { toolName, toolCallId, input } = call
    if (!this.#onApproval)
      throw new TypeError(`${toolName} needs approval, so durable needs onApproval to send the link`)
    const question = clip(reason || `Allow ${toolName} with ${JSON.stringify(input)}?`, MAX_QUESTION_CHARS)
    const link = step.approvalLink(wait, { question, choices: [APPROVE, 'Deny'] })
    const sent = await this.#onApproval({ link, question, toolName, toolCallId, input }, step)
    this.#loop.write(step, { type: 'tool-approval-request', approvalId: wait, toolCallId })
    return sent
  }
}
