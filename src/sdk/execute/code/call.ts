/** One step from code, as its body asked for it. */
import type { CodeNode, EndedStep } from '../../../wire/steps.ts'
import type { AttemptContext } from '../../context.ts'
import { StepFailedError } from '../../errors.ts'

export interface Asked {
  name: string
  node: CodeNode
  work?: (step: AttemptContext) => unknown
  /** A child's input, as JSON text. */
  input?: string
}

/** Says when it is first awaited. A body is not suspended for a step that it has merely left open. */
class Watched<Value> extends Promise<Value> {
  onAwait: (() => void) | undefined

  static override get [Symbol.species](): PromiseConstructor {
    return Promise
  }

  // biome-ignore lint/suspicious/noThenProperty: it is a promise.
  override then<Fulfilled = Value, Rejected = never>(
    ...handlers: Parameters<typeof Promise.prototype.then<Fulfilled, Rejected>>
  ): Promise<Fulfilled | Rejected> {
    this.onAwait?.()
    return super.then(...handlers)
  }
}

export class Call implements Asked {
  readonly name: string
  readonly node: CodeNode
  readonly work: Asked['work']
  readonly input: Asked['input']
  /** How far into its ended steps the body had been answered when it asked. */
  readonly follows: number
  readonly result: Promise<unknown>
  isAwaited = false
  /** The engine knows of it. */
  isOpen = false
  /** The newest lease that it was given. */
  leaseId: string | undefined
  /** The members of the `complete` that was last sent for it, whose output the engine does not send back. */
  sent: string | undefined
  reject: (reason: unknown) => void = () => {}
  #resolve: (value: unknown) => void = () => {}

  constructor({ name, node, work, input }: Asked, follows: number, onAwait: () => void) {
    this.name = name
    this.node = node
    this.work = work
    this.input = input
    this.follows = follows
    const result = new Watched((resolve, reject) => {
      this.#resolve = resolve
      this.reject = reject
    })
    // A step that is never awaited must not end the process when it fails.
    result.catch(() => {})
    result.onAwait = () => {
      this.isAwaited = true
      onAwait()
    }
    this.result = result
  }

  answer(ended: EndedStep): void {
    if (ended.status !== 'succeeded') this.reject(new StepFailedError(ended))
    else if (ended.kind === 'sleep') this.#resolve(undefined)
    else this.#resolve(ended.output === undefined ? JSON.parse(`{${this.sent?.slice(1)}}`).output : ended.output)
  }
}
