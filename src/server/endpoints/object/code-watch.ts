/** When to ask a handler which code it has. Nothing here is stored: after a restart it is simply not known. */
import { CODE_TRUSTED_MS } from '../client.ts'

export class CodeWatch {
  /** Of code that a call has met and the engine does not know. No call is made until the handler has been asked. */
  unknownDigest: string | undefined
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

  doubt(unknownDigest?: string): void {
    this.#wanted = true
    this.unknownDigest ??= unknownDigest
  }

  /** The question that was put `at` has its answer, or has failed. */
  asked(at: number): void {
    this.#askedAt = at
    this.#wanted = false
    this.unknownDigest = undefined
  }
}
