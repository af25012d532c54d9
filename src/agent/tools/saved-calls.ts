/** One graph run's tool calls inside a durable step: their idempotency keys, and the results that need no second call. */
import { fingerprint } from '../../common/hash.ts'
import { MAX_NESTING } from '../../common/limits.ts'
import type { AttemptContext } from '../../sdk/context.ts'
import { comparable, copyJson } from '../copies.ts'
import { decode, encode } from '../stored-values.ts'

export interface SavedResult {
  /** That of the first call that this one stands for. */
  key: string
  /** Of the call's input, which its key tells from another only as far as JSON does. */
  input: string
  /** How many calls like it had just failed. The node's first such call gets this result, and it makes no second. */
  afterFailures?: number
  value?: unknown
}

export interface KeyedCall {
  idempotencyKey: string
  /** What the same call gave in an earlier attempt. */
  replay?: { value: unknown }
  /** Nothing if the call cannot be saved as it is. */
  toSave(value: unknown): SavedResult | undefined
  failed(): void
}

/** A result lies this deep in the checkpoint. */
const LEVELS_AROUND = 6

export class SavedCalls {
  readonly #step: AttemptContext
  readonly #runId: string
  readonly #replayable: Map<string, SavedResult>
  /** For each kind of call: how many have begun in this attempt, and which of them have failed. */
  readonly #kinds = new Map<string, { begun: number; failed: Set<number> }>()

  constructor(step: AttemptContext, runId: string, results: SavedResult[]) {
    this.#step = step
    this.#runId = runId
    this.#replayable = new Map(results.map((result) => [result.key, result]))
  }

  /** The key is the same for the same call in every attempt, and for no other call. */
  begin(visit: number, toolId: string, input: unknown, saves: boolean): KeyedCall {
    const kind = fingerprint(JSON.stringify([this.#runId, visit, toolId, comparable(input)]))
    const calls = this.#kinds.get(kind) ?? { begun: 0, failed: new Set<number>() }
    this.#kinds.set(kind, calls)
    const keyAt = (ordinal: number): string => fingerprint(this.#step.idempotencyKey, `${kind}:${ordinal}`)
    const ordinal = calls.begun++
    let first = ordinal
    while (calls.failed.has(first - 1)) first--
    const idempotencyKey = keyAt(ordinal)
    const storedInput = saves ? storedForm(input) : undefined
    const inputKey = storedInput && fingerprint(comparable(storedInput))
    const found = this.#replayable.get(idempotencyKey)
    const saved = found?.input === inputKey ? found : undefined
    calls.begun += saved?.afterFailures ?? 0
    return {
      idempotencyKey,
      replay: saved && { value: decode(saved.value) },
      toSave(value) {
        const stored = inputKey ? storedForm(value) : undefined
        if (!inputKey || !stored) return undefined
        return { key: keyAt(first), input: inputKey, afterFailures: ordinal - first || undefined, ...stored }
      },
      failed: () => void calls.failed.add(ordinal),
    }
  }
}

/** Nothing for what would come back changed. */
function storedForm(value: unknown): { value?: unknown } | undefined {
  try {
    return copyJson({ value: encode(value, true) }, 'result', MAX_NESTING - LEVELS_AROUND)
  } catch {
    return undefined
  }
}
