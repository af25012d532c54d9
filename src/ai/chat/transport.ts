import type { ChatTransport, UIMessage, UIMessageChunk } from 'ai/ui'
import { RunClient, type RunClientOptions } from '../../sdk/client/run-client.ts'
import { ApiError } from '../../sdk/errors.ts'
import { MESSAGE_EVENT, STOP_EVENT, userMessageOf } from './protocol.ts'
import { Conversation, type Turn } from './turns.ts'

type Options<Method extends 'sendMessages' | 'reconnectToStream'> = Parameters<ChatTransport<UIMessage>[Method]>[0]

/** Gives a turn once it has begun. */
type FindTurn = () => Turn | undefined

const RUN_ENDED = 'This conversation has ended.'

/**
 * Connects the AI SDK's `useChat` to one run, whose token allows `stream`, `signal:message` and `signal:stop`.
 *
 * ```ts
 * const transport = new RunChatTransport({ url, token })
 * const messages = await transport.loadMessages()
 * useChat({ transport, messages, resume: true })
 * ```
 */
export class RunChatTransport<Message extends UIMessage = UIMessage> implements ChatTransport<Message> {
  readonly resumeStreamIsReplay = true
  readonly #run: RunClient
  readonly #conversation = new Conversation()
  /** The turn that the chat has asked for or was last given. */
  #current: Promise<FindTurn> | undefined
  /** A turn whose answer the chat does not have whole. It is resumed even if it has ended since. */
  #unread: Turn | undefined
  #stopping: Promise<void> | undefined
  /** Counts the times that the chat has let go of an answer for some other reason than Stop. */
  #departures = 0

  constructor(options: RunClientOptions) {
    this.#run = new RunClient(options)
  }

  /** The conversation so far. An answer that is under way is left for `resumeStream`. */
  async loadMessages(): Promise<Message[]> {
    await this.#catchUp()
    this.#unread = this.#conversation.openTurn
    return (await this.#conversation.messages()) as Message[]
  }

  /** Sends only the newest message. One that the run has had before, as after an edit or `regenerate`, replaces that turn. */
  async sendMessages({ messages, abortSignal }: Options<'sendMessages'>): Promise<ReadableStream<UIMessageChunk>> {
    // A Stop that was overtaken would end this message's turn.
    const sent = this.#send(userMessageOf(messages.at(-1)), this.#stopping)
    this.#follow(sent, abortSignal)
    return this.#answer(await sent)
  }

  async reconnectToStream({
    abortSignal,
  }: Options<'reconnectToStream'>): Promise<ReadableStream<UIMessageChunk> | null> {
    this.#departures++
    await this.#catchUp(abortSignal)
    abortSignal?.throwIfAborted()
    const turn = this.#unread ?? this.#conversation.openTurn
    if (!turn) return null
    this.#follow(
      Promise.resolve(() => turn),
      abortSignal,
    )
    return this.#answer(() => turn)
  }

  /** Ends the current turn. Unlike the chat's own `stop`, it lets the chat read on to the turn's end. */
  async stop(): Promise<void> {
    const stopped = this.#stop(this.#current)
    this.#stopping = stopped.catch(() => {})
    await stopped
  }

  /** The chat's `dispose` calls this. The turn goes on. */
  close(): void {
    this.#departures++
  }

  /** It cannot be aborted, since Stop must know whether there is a turn to stop. */
  async #send(payload: UIMessage, after: Promise<void> | undefined): Promise<FindTurn> {
    await after
    await this.#catchUp()
    const { lastId = 0, turns } = this.#conversation
    await this.#run.signal({ event: MESSAGE_EVENT, payload }).catch((cause) => {
      throw hasRunEnded(cause) ? new Error(RUN_ENDED, { cause }) : cause
    })
    return () => turns.findLast(({ id, question }) => id > lastId && question.id === payload.id)
  }

  async #catchUp(signal?: AbortSignal): Promise<void> {
    const after = this.#conversation.lastId
    for await (const event of this.#run.stream({ after, follow: false, signal })) this.#conversation.take(event)
  }

  /** Yields at once and after each new event, until the run has ended. */
  async *#changes(signal?: AbortSignal): AsyncGenerator<void> {
    const after = this.#conversation.lastId
    yield
    for await (const event of this.#run.stream({ after, signal })) yield this.#conversation.take(event)
  }

  #answer(find: FindTurn): ReadableStream<UIMessageChunk> {
    const reading = new AbortController()
    const chunks = this.#chunksOf(find, reading.signal)
    return new ReadableStream({
      async pull(controller) {
        const { done, value } = await chunks.next()
        if (done) controller.close()
        else controller.enqueue(value)
      },
      cancel: () => reading.abort(),
    })
  }

  async *#chunksOf(find: FindTurn, signal: AbortSignal): AsyncGenerator<UIMessageChunk> {
    let turn: Turn | undefined
    let given = 0
    for await (const _ of this.#changes(signal)) {
      turn ??= find()
      if (!turn) continue
      this.#unread = turn
      for (let chunk = turn.chunks[given]; chunk; chunk = turn.chunks[++given]) yield chunk
      if (!turn.hasEnded) continue
      this.#unread = undefined
      return
    }
    const ended: UIMessageChunk = { type: 'error', errorText: RUN_ENDED }
    turn?.end(ended)
    yield* turn?.chunks.slice(given) ?? [ended]
  }

  /** Makes this the turn to stop. The chat aborts for Stop, but also just before it resumes again or is disposed of. */
  #follow(turn: Promise<FindTurn>, abortSignal: AbortSignal | undefined): void {
    this.#current = turn
    abortSignal?.addEventListener('abort', () => {
      const departures = this.#departures
      this.#stopping = new Promise((resolve) => setTimeout(resolve))
        .then(() => (departures === this.#departures ? this.#stop(turn) : undefined))
        .catch((error) => console.error('stepward: the turn could not be stopped', error))
    })
  }

  /** The run takes a Stop only during a turn, so this first waits for the turn to begin. */
  async #stop(turn: Promise<FindTurn> | undefined): Promise<void> {
    const find = await turn?.catch(() => undefined)
    if (!find) return
    for await (const _ of this.#changes()) if (find()) break
    if (find()?.hasEnded !== false) return
    await this.#run.signal({ event: STOP_EVENT }).catch((error) => {
      if (!hasRunEnded(error)) throw error
    })
  }
}

const hasRunEnded = (error: unknown): boolean => error instanceof ApiError && 'run_status' in error.body
