/** A body's steps from code that have ended, and the order in which it is answered. */
import TinyQueue from 'tinyqueue'
import type { EndedStep, StepNews } from '../../../wire/steps.ts'
import { type Runtime, sleep } from '../../runtime.ts'

/** Enough for what one answer sets off to come to its next step, through any sane depth of async functions. */
const MICROTASKS_BETWEEN_ANSWERS = 64

interface Entry {
  position: number
  step: EndedStep
}

export class EndedSteps {
  /** How many have been read from the engine. */
  read = 0
  /** One past the last that the body has been answered with. */
  answered = 0
  #total: number
  readonly #runtime: Runtime
  readonly #onChange: () => void
  readonly #unasked = new Map<string, Entry>()
  readonly #asked = new Map<string, (step: EndedStep) => void>()
  readonly #due = new TinyQueue<Entry & { answer(step: EndedStep): void }>([], (a, b) => a.position - b.position)
  #answering = false

  constructor(runtime: Runtime, total: number, onChange: () => void) {
    this.#runtime = runtime
    this.#total = total
    this.#onChange = onChange
  }

  /** Until then, a name that is not here may yet turn out to have ended. */
  get areAllRead(): boolean {
    return this.read >= this.#total
  }

  get isAnswering(): boolean {
    return this.#answering
  }

  /** `answer` is called once the step has ended and its turn has come. True if it has ended already. */
  ask(name: string, answer: (step: EndedStep) => void): boolean {
    const entry = this.#unasked.get(name)
    this.#unasked.delete(name)
    if (entry) this.#queue(entry, answer)
    else this.#asked.set(name, answer)
    return entry !== undefined
  }

  /** Returns the names that are new. Answers may overlap, but never leave a gap. */
  take({ from, ended, total }: StepNews): string[] {
    this.#total = Math.max(this.#total, total)
    return ended.slice(this.read - from).map((step) => {
      const entry = { position: this.read++, step }
      const answer = this.#asked.get(step.name)
      this.#asked.delete(step.name)
      if (answer) this.#queue(entry, answer)
      else this.#unasked.set(step.name, entry)
      return step.name
    })
  }

  #queue(entry: Entry, answer: (step: EndedStep) => void): void {
    this.#due.push({ ...entry, answer })
    if (!this.#answering) void this.#answerInOrder()
  }

  /** The first pass and every later one go through this, so a race has the same winner each time. */
  async #answerInOrder(): Promise<void> {
    this.#answering = true
    while (this.#due.length > 0) {
      for (let count = 0; count < MICROTASKS_BETWEEN_ANSWERS; count++) await undefined
      // A step that ended earlier has not been asked for. It may be about to be, or may have left the code.
      if ((this.#due.peek()?.position ?? 0) > this.answered) await sleep(this.#runtime, 0)
      const next = this.#due.pop()
      this.answered = Math.max(this.answered, (next?.position ?? 0) + 1)
      next?.answer(next.step)
    }
    this.#answering = false
    this.#onChange()
  }
}
