/** When to ask a handler which code it has. Nothing here is stored: after a restart it is simply not known. */
import { CODE_TRUSTED_MS } from '../client.ts'

export class CodeWatch {
  /** No call is made until the handler has been asked: it has code that the engine does not know. */
  blocksCalls = false
  #wanted = false
  #askedAt = -Infinity
  #confirmedAt = -Infinity

  /** When it should be asked next. */
  get dueAt(): number {
    return this.#wanted ? this.#askedAt + CODE_TRUSTED_MS : Infinity
  }

  /** What is known of the code counts until then. */
  get trustedUntil(): number {
    return Math.max(this.#confirmedAt, this.#askedAt) + CODE_TRUSTED_MS
  }

  /** A call that began `at` was answered by the code that the engine knows. */
  confirm(at: number): void {
    this.#confirmedAt = Math.max(this.#confirmedAt, at)
  }

  doubt(blocksCalls: boolean): void {
    this.#wanted = true
    this.blocksCalls ||= blocksCalls
  }

  /** The question that was put `at` has its answer, or has failed. */
  asked(at: number): void {
    this.#askedAt = at
    this.#wanted = false
    this.blocksCalls = false
  }
}
