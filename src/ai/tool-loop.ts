/** What the model calls, tool calls and approvals of one `durable` share. */
import type { UIMessageChunk } from 'ai'
import { base64Of, decode, encode } from '../agent/stored-values.ts'
import { utf8Bytes } from '../common/json.ts'
import type { AttemptContext, StepContext } from '../sdk/context.ts'
import { failBody } from '../sdk/execute/library-hooks.ts'
import type { CodeStepOptions } from '../sdk/step-options.ts'
import { MAX_CHUNK_BYTES } from '../wire/streams.ts'

export type ChunkMap = (chunk: UIMessageChunk) => unknown

/** With the default backoff, this rides out 15 seconds of trouble, or as long as `Retry-After` asks. */
export const DEFAULT_RETRY = { maxAttempts: 5 }

/** Names the steps, makes them, and writes to the stream for them. Every pass of a body builds it up alike. */
export class ToolLoop {
  readonly ctx: StepContext
  /** Whether the newest model call was streamed. */
  isStreamed = false
  /** Calls of the newest answer whose result the stream does not have, with the id of an approval that was asked for. */
  readonly openCalls = new Map<string, { approvalId?: string }>()
  readonly #name: string
  readonly #map: ChunkMap | false
  readonly #numberOfCall = new Map<string, number>()
  readonly #uses = new Map<string, number>()
  #modelCalls = 0
  #toolCalls = 0

  constructor(ctx: StepContext, name: string, map: ChunkMap | false) {
    this.ctx = ctx
    this.#name = name
    this.#map = map
  }

  nextModelStep(isStreamed: boolean): string {
    this.isStreamed = isStreamed
    return `${this.#name}.model.${this.#modelCalls++}`
  }

  /** Tool calls are numbered as the model made them, since they may begin in another order in the next pass. */
  takeToolCalls(ids: readonly string[]): void {
    this.openCalls.clear()
    for (const id of ids) {
      this.#numberOfCall.set(id, this.#toolCalls++)
      this.openCalls.set(id, {})
    }
  }

  nextToolStep(kind: 'tool' | 'ask', toolCallId: string, toolName: string): string {
    // A call may also come from the prompt, approved in an earlier exchange.
    const number = this.#numberOfCall.get(toolCallId) ?? this.#toolCalls++
    const name = `${this.#name}.${kind}.${number}.${toolName.replace(/[^\w-]/g, '_').slice(0, 40)}`
    // Some servers give all the calls of an answer one id.
    const uses = this.#uses.get(name) ?? 0
    this.#uses.set(name, uses + 1)
    return uses === 0 ? name : `${name}.${uses}`
  }

  async step<Result>(
    name: string,
    work: (step: AttemptContext) => Promise<Result>,
    options: CodeStepOptions | undefined,
  ): Promise<Result> {
    return decode(await this.ctx.step(name, async (step) => encode(await work(step)), options)) as Result
  }

  /** `streamText` would only log a throw, and the body would go on as if it had its answer. */
  readonly fail = (error: unknown): Promise<never> =>
    this.isStreamed && !this.ctx.signal.aborted ? failBody(this.ctx, error) : Promise.reject(error)

  /** Every chunk is written inside a step, so that it is void if that step runs again and is never written twice. */
  write(step: AttemptContext, chunk: UIMessageChunk | undefined): void {
    const mapped = chunk && this.isStreamed && this.#map ? this.#map(chunk) : undefined
    if (mapped === undefined || !chunk) return
    const text = JSON.stringify(mapped, bytesAsBase64)
    const bytes = utf8Bytes(text)
    step.stream.write(bytes > MAX_CHUNK_BYTES ? leftOut(chunk, bytes) : JSON.parse(text))
  }
}

function bytesAsBase64(this: Record<string, unknown>, name: string, value: unknown): unknown {
  const given = this[name]
  return given instanceof Uint8Array ? base64Of(given) : value
}

/** A value that is too large to show must not fail a call that has done its work. */
function leftOut(chunk: UIMessageChunk, bytes: number): UIMessageChunk {
  const note = `[left out: ${bytes} bytes]`
  if (chunk.type === 'tool-output-available') return { ...chunk, output: note }
  if (chunk.type === 'tool-input-available') return { ...chunk, input: note }
  return { type: 'data-left-out', data: { type: chunk.type, bytes } }
}
