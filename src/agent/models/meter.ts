import type { ModelUsage } from '../../sdk/context.ts'
import type { CallInFlight } from '../visit.ts'

/** Prose has about four bytes to a token, and code and other scripts about three, so this errs high. */
const BYTES_PER_TOKEN = 2

const estimateTokens = (text: string): number => Math.ceil(new TextEncoder().encode(text).length / BYTES_PER_TOKEN)

type MeteredCall = Pick<CallInFlight, 'facts' | 'span'>

/** Passes one model call's usage to the call's own span, where a durable step prices it. */
export class UsageMeter {
  readonly #call: MeteredCall
  readonly #modelId: string
  #names: Pick<ModelUsage, 'model' | 'requestModel' | 'provider'> = {}
  readonly #sent: object
  #received = ''
  #billable = false
  #finished = false

  constructor(call: MeteredCall, modelId: string, sent: object) {
    this.#sent = sent
    this.#call = call
    this.#modelId = modelId
  }

  readonly report = (usage: ModelUsage): void => {
    const { facts, span } = this.#call
    const { model, requestModel, provider, ...counts } = usage
    this.#billable = true
    this.#names = {
      ...this.#names,
      ...(model && { model }),
      ...(requestModel && { requestModel }),
      ...(provider && { provider }),
    }
    if (Object.values(counts).every((count) => count === undefined)) return
    facts.usage = { ...this.#names, ...counts }
    if (this.#names.model) span?.setModel(this.#names.model, this.#names.provider)
    span?.setUsage(facts.usage, { replace: true })
  }

  /** Once the model has produced something, the call is not free. */
  receive(text: string): void {
    this.#received += text
    this.#billable ||= text !== ''
  }

  /** The model has run to its end. */
  finish(): void {
    this.#billable = true
    this.#finished = true
  }

  /**
   * Reports a call that has no counts, now that none can follow. One that broke off is charged an estimate, so that it
   * can be tried again under a ceiling. One that finished is unpriced, since its provider will never count.
   */
  close(): void {
    const { facts, span } = this.#call
    if (!span || !this.#billable || facts.usage) return
    const names = { model: this.#modelId, ...this.#names }
    span.setModel(names.model, names.provider)
    if (this.#finished) span.setUsage(names)
    else {
      const inputTokens = estimateTokens(JSON.stringify(this.#sent))
      span.setUsage({ ...names, inputTokens, outputTokens: estimateTokens(this.#received) })
      span.setAttributes({ usage_estimated: true })
    }
  }
}
