/** Claims whose calls a Queue holds open for a moment, so that a busy one hands out an offer with no further trip. */
import type { Platform } from '../platform/ports.ts'
import { within } from '../platform/waiting.ts'
import type { Claim, Taken } from './client.ts'

export class HeldClaims {
  readonly #platform: Platform
  readonly #answers = new Map<Claim, (taken: Taken) => void>()

  constructor(platform: Platform) {
    this.#platform = platform
  }

  /** Resolves with the claim's answer, or with no tickets after `limitMs`. */
  async hold(claim: Claim, limitMs: number): Promise<Taken> {
    let taken: Taken = { tickets: [] }
    const answered = new Promise<void>((resolve) => {
      this.#answers.set(claim, (answer) => {
        taken = answer
        resolve()
      })
    })
    await within(this.#platform, limitMs, answered)
    this.#answers.delete(claim)
    return taken
  }

  /** The older a claim, the likelier that its worker has died. */
  newestFirst(): Claim[] {
    return [...this.#answers.keys()].reverse().sort((a, b) => b.since - a.since)
  }

  answer(claim: Claim, taken: Taken): void {
    this.#answers.get(claim)?.(taken)
    this.#answers.delete(claim)
  }

  /** Answers these claims with nothing, so that they look again. */
  release(matches: (claim: Claim) => boolean): void {
    for (const claim of this.#answers.keys()) if (matches(claim)) this.answer(claim, { tickets: [] })
  }

  withdraw(matches: (claim: Claim) => boolean): void {
    for (const claim of this.#answers.keys()) if (matches(claim)) this.answer(claim, { tickets: [], withdrawn: true })
  }
}
