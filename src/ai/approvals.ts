/** Turns a tool call that needs a person's approval into a step that sends a link, and a wait. */
import type { ModelMessage, ToolApprovalConfiguration, ToolApprovalStatus, ToolSet } from 'ai'
import { fingerprint } from '../common/hash.ts'
import { clip, utf8Bytes } from '../common/json.ts'
import type { AttemptContext } from '../sdk/context.ts'
import { StepFailedError } from '../sdk/errors.ts'
import { MAX_QUESTION_BYTES } from '../wire/approvals.ts'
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
const CUT_SHORT = '\n\nThis is cut short. Do not approve it unless you have seen the rest.'
/** At three bytes each, within what a link holds. */
const KEPT_CHARS = Math.floor((MAX_QUESTION_BYTES - CUT_SHORT.length) / 3)

const normalised = (status: ToolApprovalStatus = 'not-applicable'): Status =>
  typeof status === 'string' ? { type: status } : status

/** A model writes the input. Long texts in it are cut first, so that one cannot push an amount off the page. */
function questionOf({ toolName, input }: ToolCall, reason: string | undefined): string {
  const withTextsOf = (chars: number): string => {
    const shown = JSON.stringify(input, (_, value) => (typeof value === 'string' ? clip(value, chars) : value))
    return reason || `Allow ${toolName} with ${shown}?`
  }
  const fits = (text: string): boolean => utf8Bytes(text) <= MAX_QUESTION_BYTES
  const whole = withTextsOf(Infinity)
  if (fits(whole)) return whole
  const shortened = [1_000, 300, 100, 30].map((chars) => withTextsOf(chars) + CUT_SHORT).find(fits)
  return shortened ?? clip(withTextsOf(30), KEPT_CHARS) + CUT_SHORT
}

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
      if (status.type !== 'user-approval') return { status }
      return { status, runId: step.runId, sent: await this.#send(step, wait, call, status) }
    }
    const { status, runId } = await loop.step(name, ask, { retry: DEFAULT_RETRY }).catch(loop.fail)
    if (status.type !== 'user-approval') return status
    loop.openCalls.set(call.toolCallId, { approvalId: wait })
    try {
      // A signal that came earlier was meant for another call.
      const options = { event: EVENT, timeoutMs: this.#timeoutMs, acceptParked: false }
      const answer = loop.ctx.waitFor<{ choice?: unknown } | null>(wait, options)
      if (runId !== loop.ctx.runId) await this.#askAgain(answer, wait, call, status)
      return (await answer)?.choice === APPROVE
        ? { type: 'approved' }
        : { type: 'denied', reason: 'A person denied it.' }
    } catch (error) {
      const timedOut = error instanceof StepFailedError && error.timedOut
      return timedOut ? { type: 'denied', reason: 'Nobody approved it in time.' } : loop.fail(error)
    }
  }

  /** A retry of the run keeps the step that asked, but that link was for the old run. An answer that it kept wins the race. */
  async #askAgain(answer: Promise<unknown>, wait: string, call: ToolCall, status: Status): Promise<void> {
    const loop = this.#loop
    const name = `ask_again.${fingerprint(loop.ctx.runId, wait).slice(0, 12)}`
    const isOpen = await Promise.race([
      answer.then(() => false),
      loop.ctx.sleep(`${name}.pause`, { ms: 1 }).then(() => true),
    ])
    if (isOpen) await loop.step(name, (step) => this.#send(step, wait, call, status), { retry: DEFAULT_RETRY })
  }

  async #send(step: AttemptContext, wait: string, call: ToolCall, { reason }: Status): Promise<unknown> {
    const { toolName, toolCallId, input } = call
    if (!this.#onApproval)
      throw new TypeError(`${toolName} needs approval, so durable needs onApproval to send the link`)
    const question = questionOf(call, reason)
    const link = step.approvalLink(wait, { question, choices: [APPROVE, 'Deny'] })
    const sent = await this.#onApproval({ link, question, toolName, toolCallId, input }, step)
    this.#loop.write(step, { type: 'tool-approval-request', approvalId: wait, toolCallId })
    return sent
  }
}
