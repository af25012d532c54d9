/** A step has one checkpoint, which all the graph runs of its body share. */
import { fingerprint } from '../common/hash.ts'
import { jsonBytes } from '../common/json.ts'
import { MAX_VALUE_BYTES } from '../common/limits.ts'
import type { AttemptContext } from '../sdk/context.ts'
import { isPlainObject } from './copies.ts'
import { AgentError, kindOf } from './errors.ts'
import type { SavedRun } from './saved-run.ts'

const CHECKPOINT_FIELD = 'agent_graph_runs'
const ledgers = new WeakMap<AttemptContext, Ledger>()

export class Ledger {
  readonly saved: Map<string, SavedRun>
  readonly underWay: string[] = []
  readonly #step: AttemptContext
  /** How often each graph run has begun, in this attempt. */
  readonly #begun = new Map<string, number>()
  #lastSave: Promise<unknown> = Promise.resolve()
  #nextSave: Promise<void> | undefined

  static of(step: AttemptContext): Ledger {
    const ledger = ledgers.get(step) ?? new Ledger(step)
    ledgers.set(step, ledger)
    return ledger
  }

  private constructor(step: AttemptContext) {
    const runs: unknown = isPlainObject(step.checkpoint) ? step.checkpoint[CHECKPOINT_FIELD] : undefined
    this.#step = step
    this.saved = new Map(Object.entries((runs ?? {}) as Record<string, SavedRun>))
  }

  /** Names a run by what it is, and by how many like it came before it in this attempt. */
  identify(description: unknown[]): string {
    const kind = fingerprint(JSON.stringify(description))
    const ordinal = this.#begun.get(kind) ?? 0
    this.#begun.set(kind, ordinal + 1)
    return `${kind}:${ordinal}`
  }

  /** The slot that holds this run, or else the first that no other run has taken. */
  slotOf(name: string, id: string): string {
    for (const [slot, run] of this.saved) if (run.id === id) return slot
    let ordinal = 0
    while (this.saved.get(`${name}${ordinal}`)?.id !== undefined) ordinal++
    return `${name}${ordinal}`
  }

  /** What the step's own code has saved, which the graph's saves keep. */
  ownFields(): object {
    const saved = this.#step.checkpoint ?? {}
    if (isPlainObject(saved)) return saved
    const message = `The step's checkpoint is ${kindOf(saved)}, so a graph cannot add its progress. Save an object.`
    throw new AgentError('CHECKPOINT_MISMATCH', message)
  }

  /** Calls that end while one save is on its way share the next, since each save sends everything. */
  save(): Promise<void> {
    this.#nextSave ??= this.#lastSave.then(() => {
      this.#nextSave = undefined
      return this.#step.saveCheckpoint(this.#checkpoint())
    })
    this.#lastSave = this.#nextSave.catch(() => {})
    return this.#nextSave
  }

  /** A tool call can be made again under its key, so its result gives way where the checkpoint would be too large. */
  #checkpoint(): object {
    const checkpoint = { ...this.ownFields(), [CHECKPOINT_FIELD]: Object.fromEntries(this.saved) }
    const lists = [...this.saved.values()].flatMap(({ results }) => (results?.length ? [results] : []))
    let excess = lists.length > 0 ? jsonBytes(checkpoint) - MAX_VALUE_BYTES : 0
    if (excess <= 0) return checkpoint
    const sized = lists.flatMap((list) => list.map((result) => ({ list, result, bytes: jsonBytes(result) })))
    for (const { list, result, bytes } of sized.sort((a, b) => b.bytes - a.bytes)) {
      if (excess <= 0) break
      list.splice(list.indexOf(result), 1)
      excess -= bytes
    }
    return checkpoint
  }
}
