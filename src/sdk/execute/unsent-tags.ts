import { isObject } from '../../common/json.ts'
import type { TagChanges } from '../../wire/runs.ts'
import { faultOfTag, MAX_TAGS } from '../../wire/tags.ts'
import { StepFailure } from '../errors.ts'

function refuse(message: string): never {
  throw new StepFailure(message, { class: 'invalid_input' })
}

/** The changes that `ctx.setTags` was given, checked. JSON would drop a member that is `undefined`, so it becomes `null`. */
export function readTagChanges(given: Record<string, string | null | undefined>): TagChanges {
  if (!isObject(given as TagChanges)) refuse('setTags takes an object of names and texts')
  const changes = Object.entries(given).map(([name, value]) => [name, value ?? null] as const)
  for (const [name, value] of changes) {
    const fault = faultOfTag(name, value ?? 'removed')
    if (fault) refuse(fault)
  }
  const { length } = changes.filter(([, value]) => value !== null)
  if (length > MAX_TAGS) refuse(`setTags was given ${length} tags; a run can have ${MAX_TAGS}.`)
  return Object.fromEntries(changes)
}

/** The changes of an attempt's tags. Each goes with every message until one that had it is accepted. */
export class UnsentTags {
  readonly #changes = new Map<string, string | null>()

  get isEmpty(): boolean {
    return this.#changes.size === 0
  }

  /** With a leading comma, or empty. */
  get member(): string {
    return this.isEmpty ? '' : `,"tags":${JSON.stringify(Object.fromEntries(this.#changes))}`
  }

  add(changes: TagChanges): void {
    for (const [name, value] of Object.entries(changes)) this.#changes.set(name, value)
  }

  /** For those that something else has set since. */
  drop(names: string[]): void {
    for (const name of names) this.#changes.delete(name)
  }

  /** Gives the function to call if the message that is being made now is accepted. */
  sending(): () => void {
    const sent = [...this.#changes]
    return () => this.drop(sent.filter(([name, value]) => this.#changes.get(name) === value).map(([name]) => name))
  }
}
