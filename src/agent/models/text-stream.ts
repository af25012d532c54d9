/** Writes the text of one graph run's model calls to the stream of its durable step. */
import type { AttemptContext } from '../../sdk/context.ts'
import { forbidSteps } from '../../sdk/execute/library-hooks.ts'
import { AgentError, kindOf } from '../errors.ts'

/** A piece of an answer, as the model gives it. In a later attempt, a saved answer comes in fewer and longer pieces. */
export interface StreamedText {
  nodeId: string
  modelId: string
  /** Set if the call has a transport, and so is mostly JSON. */
  transportId?: string
  text: string
}

/** `true` writes the text of calls that have no transport. A function gives the chunk for each piece, or `undefined`. */
export type StreamOption = boolean | ((piece: StreamedText) => unknown)

export interface CallText {
  write(text: string): void
  /** `kept` is the answer, unless it broke off. */
  end(kept: string | undefined): void
}

interface Writing {
  held: unknown[]
  ended?: boolean
  answer?: StreamedText
}

/** Well within a chunk's limit, and never half of a surrogate pair. */
const PIECE = /.{1,32000}/gsu
const BETWEEN_STEPS =
  "A graph cannot stream in a body that also makes steps from code, where a repeated call's first text would not be voided. Run it inside one: ctx.step(name, (step) => agent.run(input, { step, stream: true }))."

const plainText = ({ text, transportId }: StreamedText): unknown => (transportId === undefined ? text : undefined)

export class TextStream {
  readonly #step: AttemptContext
  readonly #chunkOf: (piece: StreamedText) => unknown
  /** The calls of this node that have something to write. Only the first is live, so that two answers never mix. */
  #queue: Writing[] = []
  readonly #written: StreamedText[] = []

  static open(step: AttemptContext | undefined, option: StreamOption = false): TextStream | undefined {
    if (option === false) return undefined
    if (option !== true && typeof option !== 'function')
      throw new AgentError('INVALID_ARGUMENT', `stream must be a boolean or a function, but is ${kindOf(option)}.`)
    if (!step)
      throw new AgentError('INVALID_ARGUMENT', "stream needs a step. Without one, use the model's onText instead.")
    forbidSteps(step, BETWEEN_STEPS)
    return new TextStream(step, option === true ? plainText : option)
  }

  private constructor(step: AttemptContext, chunkOf: (piece: StreamedText) => unknown) {
    this.#step = step
    this.#chunkOf = chunkOf
  }

  /** A new attempt voids all that the step wrote, also in the nodes that do not run again. */
  rewrite(answers: StreamedText[]): void {
    for (const answer of answers) for (const chunk of this.#chunksOf(answer)) this.#step.stream.write(chunk)
  }

  begin(source: Omit<StreamedText, 'text'>): CallText {
    const queue = this.#queue
    let writing: Writing | undefined
    return {
      write: (text) => {
        if (queue !== this.#queue) return
        for (const chunk of this.#chunksOf({ ...source, text })) {
          if (!writing) {
            writing = { held: [] }
            queue.push(writing)
          }
          writing.held.push(chunk)
        }
        this.#drain()
      },
      end: (text) => {
        if (!writing) return
        writing.ended = true
        if (text === undefined) writing.held = []
        else writing.answer = { ...source, text }
        this.#drain()
      },
    }
  }

  /** Gives the answers that the node has written. Calls that it left under way write no more. */
  endNode(): StreamedText[] {
    this.#queue = this.#queue.filter(({ ended }) => ended)
    this.#drain()
    return this.#written.splice(0)
  }

  #chunksOf(answer: StreamedText): unknown[] {
    const pieces = answer.text.match(PIECE) ?? []
    return pieces.map((text) => this.#chunkOf({ ...answer, text })).filter((chunk) => chunk !== undefined)
  }

  #drain(): void {
    for (let first = this.#queue[0]; first; first = this.#queue[0]) {
      for (const chunk of first.held.splice(0)) this.#step.stream.write(chunk)
      if (!first.ended) return
      if (first.answer) this.#written.push(first.answer)
      this.#queue.shift()
    }
  }
}
