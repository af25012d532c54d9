import type { ModelUsage } from '../../sdk/context.ts'
import type { CallInFlight } from '../visit.ts'

/** Passes one model call's usage to the call's own span, where a durable step prices it. */
export class UsageMeter {
  readonly #call: CallInFlight
  readonly #modelId: string
  #names: Pick<ModelUsage, 'model' | 'requestModel' | 'provider'> = {}
  #billable = false

  constructor(call: CallInFlight, modelId: string) {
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
    span?.setUsage(facts.usage)
  }

  /** The model has produced something, so the call is not free. */
  markBillable(): void {
    this.#billable = true
  }

  /** Usage with a model and no counts is unpriced, so it is reported only once no counts can follow. */
  close(): void {
    const { facts, span } = this.#call
    if (!this.#billable || facts.usage) return
    const { model = this.#modelId, provider } = this.#names
    span?.setModel(model, provider)
    span?.setUsage({ model, provider })
  }
}
