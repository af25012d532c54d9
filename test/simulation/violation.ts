/** A promise that the engine broke. */
export class Violation extends Error {
  override readonly name = 'Violation'
  readonly check: string

  constructor(check: string, evidence: unknown) {
    super(`${check}\n${JSON.stringify(evidence, null, 1)?.replace(/\n\s*/g, ' ')}`)
    this.check = check
  }
}

/** `check` is the promise, in words. */
export function ensure(holds: unknown, check: string, evidence?: unknown): asserts holds {
  if (!holds) throw new Violation(check, evidence)
}
