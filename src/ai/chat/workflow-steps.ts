/** The workflow's side of a chat. */
import { convertToModelMessages, type ModelMessage, type ToolSet } from 'ai'
import type { AttemptContext } from '../../sdk/context.ts'
import { messageOf, StepFailure } from '../../sdk/errors.ts'
import type { StreamEvent } from '../../wire/runs.ts'
import { type UserChunk, userMessageOf } from './protocol.ts'
import { Conversation } from './turns.ts'

/** A step's body, whose input is the payload of the `message` signal. It checks that message and puts it in the stream. */
export function beginTurn(ctx: AttemptContext, payload: unknown): void {
  try {
    ctx.stream.write({ type: 'user-message', message: userMessageOf(payload) } satisfies UserChunk)
  } catch (error) {
    throw new StepFailure(messageOf(error), { class: 'invalid_input' })
  }
}

/** A step's body, whose input is the status of the turn's work. It tells the page that the turn is over, but not why. */
export function endTurn(ctx: AttemptContext, status: unknown): void {
  ctx.stream.write(status === 'failed' ? { type: 'error', errorText: 'Something went wrong.' } : { type: 'finish' })
}

/**
 * The conversation in these events, up to the newest user's message, as `messages` for a model. So it is the same in
 * every pass of a turn. Give `tools` if any has a `toModelOutput`.
 */
export async function readPrompt(
  events: AsyncIterable<StreamEvent> | Iterable<StreamEvent>,
  { tools }: { tools?: ToolSet } = {},
): Promise<ModelMessage[]> {
  const conversation = new Conversation()
  for await (const event of events) conversation.take(event)
  const messages = await conversation.messages()
  const upToQuestion = messages.slice(0, messages.findLastIndex(({ role }) => role === 'user') + 1)
  return convertToModelMessages(upToQuestion, { tools })
}
