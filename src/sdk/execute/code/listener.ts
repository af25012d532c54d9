import type { ErrorBody } from '../../../common/errors.ts'
import type { Lease, StepNews } from '../../../wire/steps.ts'
import type { JobHost } from '../host.ts'
import type { Stopwatch } from '../stopwatch.ts'

const WAIT_MS = 25_000

/** Keeps at most one request for news open. */
export class Listener {
  readonly #host: JobHost
  readonly #lease: Lease
  readonly #onAnswer: (answer: StepNews | ErrorBody) => void
  #open: AbortController | undefined

  constructor(host: JobHost, lease: Lease, onAnswer: (answer: StepNews | ErrorBody) => void) {
    this.#host = host
    this.#lease = lease
    this.#onAnswer = onAnswer
  }

  /** With `awaitEngine`, the news is known to be there, and the body can do nothing until it has come. */
  listen(after: number, unleased: () => string[], awaitEngine?: Stopwatch['awaitEngine']): void {
    if (this.#open) return
    const open = new AbortController()
    this.#open = open
    // Steps that the body asks for together then share one request.
    queueMicrotask(async () => {
      if (open.signal.aborted) return
      const request = { after, unleased: unleased(), wait_ms: awaitEngine ? 0 : WAIT_MS }
      const news = this.#host.listen(this.#lease, request, open.signal)
      const answer = await (awaitEngine?.(news) ?? news)
      if (open.signal.aborted) return
      this.#open = undefined
      this.#onAnswer(answer)
    })
  }

  stop(): void {
    this.#open?.abort()
    this.#open = undefined
  }
}
