import { AgentError, checkCount, checkFunction, listNames, quote } from '../errors.ts'
import { InstalledTransport } from './transport.ts'
import type { ModelConfig, ModelProvider, ModelRuntime, ModelSettings } from './types.ts'

/** The id of a model that was given without one. */
const DEFAULT_MODEL_ID = 'default'
const DEFAULT_MAX_CALLS = 25

/** A model's settings as they were when it was installed. Methods are bound, so they still see their live object. */
export interface InstalledModel extends ModelProvider, Omit<ModelSettings, 'transports'> {
  id: string
  transports: ReadonlyMap<string, InstalledTransport>
  /** A bound runtime's live counts, or a fixed ceiling for calls that each run counts by itself. */
  allowance: { readonly calls?: number; readonly maxCalls: number }
}

function install(id: string, provider: ModelProvider, settings: ModelSettings): Omit<InstalledModel, 'allowance'> {
  checkFunction(`The provider's stream for model ${quote(id)}`, provider?.stream)
  const transports = new Map<string, InstalledTransport>()
  for (const transport of settings.transports ?? []) {
    if (transports.has(transport.id)) {
      throw new AgentError('DUPLICATE_ID', `Two transports have the id ${quote(transport.id)}. Rename one.`)
    }
    transports.set(transport.id, new InstalledTransport(transport))
  }
  const { maxInputTokens } = settings
  return {
    id,
    transports,
    stream: provider.stream.bind(provider),
    maxInputTokens: maxInputTokens === undefined ? undefined : checkCount('maxInputTokens', maxInputTokens, 1),
    countTokens: settings.countTokens?.bind(settings),
    onText: settings.onText?.bind(settings),
    onUsage: settings.onUsage?.bind(settings),
  }
}

/** An engine's models. It never changes, so a run under way keeps the one it began with. */
export class ModelSet {
  static readonly EMPTY = new ModelSet(new Map())
  readonly runtime: ModelRuntime | undefined
  readonly #models: ReadonlyMap<string, InstalledModel>
  readonly #defaultId: string | undefined

  constructor(models: ReadonlyMap<string, InstalledModel>, defaultId?: string, runtime?: ModelRuntime) {
    this.#models = models
    this.#defaultId = defaultId
    this.runtime = runtime
  }

  static ofRuntime(runtime: ModelRuntime): ModelSet {
    const model = { ...install(DEFAULT_MODEL_ID, runtime, runtime), allowance: runtime }
    checkCount("The model runtime's calls", runtime.calls, 0)
    checkCount("The model runtime's maxCalls", runtime.maxCalls, 0)
    return new ModelSet(new Map([[model.id, model]]), model.id, runtime)
  }

  get isEmpty(): boolean {
    return this.#models.size === 0
  }

  with(id: string, config: ModelConfig): ModelSet {
    const installed = install(id, config?.provider, config)
    const maxCalls = checkCount(`The maxCalls of model ${quote(id)}`, config.maxCalls ?? DEFAULT_MAX_CALLS, 0)
    return new ModelSet(new Map(this.#models).set(id, { ...installed, allowance: { maxCalls } }), this.#defaultId)
  }

  withDefault(model: ModelConfig | string): ModelSet {
    if (typeof model !== 'string') return this.with(DEFAULT_MODEL_ID, model).withDefault(DEFAULT_MODEL_ID)
    return new ModelSet(this.#models, this.select(model).id)
  }

  select(id = this.#defaultId): InstalledModel {
    const known = this.#models
    const [only] = known.size === 1 ? known.values() : []
    const model = id === undefined ? only : known.get(id)
    if (model) return model
    if (id !== undefined) {
      throw new AgentError(
        'UNKNOWN_MODEL',
        `There is no model ${quote(id)}. Use an installed one: ${listNames(known.keys())}.`,
      )
    }
    if (this.isEmpty)
      throw new AgentError('NOT_BOUND', 'No model is bound. Pass model to the constructor, or call bindModel.')
    throw new AgentError('MODEL_REQUIRED', `No model is the default. Pass a modelId: ${listNames(known.keys())}.`)
  }
}
