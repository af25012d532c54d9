/** Reads a run's stream as the turns of a chat. The page and the model's prompt both come from this. */
import { readUIMessageStream, type UIMessage, type UIMessageChunk } from 'ai/ui'
import { isObject } from '../../common/json.ts'
import type { StreamEvent } from '../../wire/runs.ts'
import { appendJoined, streamOf } from '../parts.ts'
import type { UserChunk } from './protocol.ts'

const CUT_OFF = 'The turn ended before this call had a result. If it had begun, it may have taken effect.'

/** A user's message, and the answer so far as the chunks that the AI SDK builds a message from. */
export class Turn {
  /** That of the event which began it. */
  readonly id: number
  readonly question: UIMessage
  readonly chunks: UIMessageChunk[]
  hasEnded = false
  /** The step that made the newest model call. */
  #modelStep: string | undefined
  #wasReset = false
  /** Tool calls with no result, each with the step that announced it. */
  readonly #openCalls = new Map<string, string>()

  constructor(id: number, question: UIMessage) {
    this.id = id
    this.question = question
    this.chunks = [{ type: 'start', messageId: `answer-${id}` }]
  }

  take({ type, run_id, step_key, chunk }: StreamEvent): void {
    const step = `${run_id} ${step_key}`
    if (type === 'reset') this.#reset(step)
    else if (isObject(chunk) && typeof chunk.type === 'string') this.#add(chunk as UIMessageChunk, step)
  }

  /** A call that was cut off stays in the conversation, so that the model does not take it for one never made. */
  end(last: UIMessageChunk): void {
    if (this.hasEnded) return
    for (const toolCallId of this.#openCalls.keys())
      this.chunks.push({ type: 'tool-output-error', toolCallId, errorText: CUT_OFF })
    this.chunks.push(last)
    this.hasEnded = true
  }

  /** The question, and the answer if any of it has come. */
  async messages(): Promise<UIMessage[]> {
    // The AI SDK copies the message for each chunk, which for a long answer would take the square of its length.
    const joined: UIMessageChunk[] = []
    for (const chunk of this.chunks) appendJoined(joined, chunk)
    let answer: UIMessage | undefined
    for await (answer of readUIMessageStream({ stream: streamOf(joined) }));
    return answer?.parts.some(({ type }) => type !== 'step-start') ? [this.question, answer] : [this.question]
  }

  /** Only a model call leaves half an answer. What a tool's next attempt writes replaces what the last one wrote. */
  #reset(step: string): void {
    if (step !== this.#modelStep) return
    for (const [id, announcer] of this.#openCalls) if (announcer === step) this.#openCalls.delete(id)
    this.chunks.push({ type: 'reset-step' })
    this.#wasReset = true
  }

  #add(chunk: UIMessageChunk, step: string): void {
    switch (chunk.type) {
      case 'finish':
      case 'error':
        this.end(chunk)
        return
      case 'start-step': {
        // `reset-step` leaves the step's beginning in place.
        const hasBegun = this.#wasReset
        this.#modelStep = step
        this.#wasReset = false
        if (hasBegun) return
        break
      }
      case 'tool-input-start':
      case 'tool-input-available':
        this.#openCalls.set(chunk.toolCallId, step)
        break
      case 'tool-output-available':
      case 'tool-output-error':
      case 'tool-output-denied':
        if (!('preliminary' in chunk && chunk.preliminary)) this.#openCalls.delete(chunk.toolCallId)
    }
    this.chunks.push(chunk)
  }
}

export class Conversation {
  readonly turns: Turn[] = []
  /** The id of the newest event that was taken. */
  lastId: number | undefined

  get openTurn(): Turn | undefined {
    const last = this.turns.at(-1)
    return last?.hasEnded ? undefined : last
  }

  /** Several readers may feed one conversation, so an event that it has already is passed over. */
  take(event: StreamEvent): void {
    if (event.id <= (this.lastId ?? 0)) return
    this.lastId = event.id
    if (isObject(event.chunk) && event.chunk.type === 'user-message')
      this.#begin(new Turn(event.id, (event.chunk as unknown as UserChunk).message))
    else this.openTurn?.take(event)
  }

  /** A turn that has not ended gives only its question. */
  async messages(): Promise<UIMessage[]> {
    const ofTurns = this.turns.map((turn) => (turn.hasEnded ? turn.messages() : [turn.question]))
    return (await Promise.all(ofTurns)).flat()
  }

  /** A message that is sent again takes the conversation back to where it first came. */
  #begin(turn: Turn): void {
    this.openTurn?.end({ type: 'finish' })
    const earlier = this.turns.findIndex(({ question }) => question.id === turn.question.id)
    if (earlier >= 0) this.turns.length = earlier
    this.turns.push(turn)
  }
}
