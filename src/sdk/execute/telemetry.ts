import type { Span } from '../../wire/steps.ts'
import type { ReportedUsage, SetUsageOptions, SpanOptions, StepSpan } from '../context.ts'
import { messageOf } from '../errors.ts'
import type { Runtime } from '../runtime.ts'
import { createAsyncContext } from './async-context.ts'
import { RunningCount } from './running-count.ts'
import { OpenSpan, type SpanHost } from './span.ts'
import { CallList, callsOf, usageField } from './usage.ts'

/** Ended spans ride with the next heartbeat or the result, unless this many pile up first. */
const MAX_UNSENT_SPANS = 100
const MAX_UNSENT_CHARS = 500_000

/** The span that the running code is inside. Without it, only `span.withSpan` nests. */
const enclosingSpan = createAsyncContext<OpenSpan>()

export interface TelemetryListener {
  usageChanged(): void
  spansPiledUp(): void
}

/** One attempt's spans and usage. Made only for a body that records some. */
export class Telemetry implements SpanHost {
  readonly runtime: Runtime
  readonly #attemptSpanId: string
  readonly #listener: TelemetryListener
  readonly #open = new Set<OpenSpan>()
  /** Open spans are sent once as `running`, so that after a crash their children still have a parent. */
  readonly #unannounced = new Set<OpenSpan>()
  /** What `addUsage` was given, and the usage of the spans that have ended. */
  readonly #added = new CallList()
  /** Open spans that have usage, and ended ones that were given more, as by a stream that outlived its span. */
  readonly #withUsage = new Set<OpenSpan>()
  readonly #set = new RunningCount()
  #unsent: string[] = []
  #unsentChars = 0

  constructor(runtime: Runtime, attemptSpanId: string, listener: TelemetryListener) {
    this.runtime = runtime
    this.#attemptSpanId = attemptSpanId
    this.#listener = listener
  }

  usageChanged(span?: OpenSpan): void {
    if (span) this.#withUsage.add(span)
    this.#listener.usageChanged()
  }

  addUsage(usage: ReportedUsage): void {
    this.#added.add(callsOf(usage))
    this.usageChanged()
  }

  setUsage(usage: ReportedUsage, options?: SetUsageOptions): void {
    this.#added.add(this.#set.set(callsOf(usage), options))
    this.usageChanged()
  }

  async trace<Result>(
    parent: OpenSpan | undefined,
    name: string,
    body: (span: StepSpan) => Result | PromiseLike<Result>,
    options?: SpanOptions,
  ): Promise<Result> {
    const outer = parent ?? enclosingSpan?.getStore()
    // The async context can come from another attempt, whose checkpoint's reply brought this one's lease.
    const span = new OpenSpan(this, outer?.host === this ? outer.spanId : this.#attemptSpanId, name, options)
    this.#open.add(span)
    this.#unannounced.add(span)
    try {
      const result = await (enclosingSpan ? enclosingSpan.run(span, body, span) : body(span))
      this.#end(span)
      return result
    } catch (error) {
      this.#end(span, messageOf(error))
      throw error
    }
  }

  /** It is no error that a span is open when its body is suspended. */
  endOpenSpans(isSuspended = false): void {
    for (const span of this.#open) this.#end(span, isSuspended ? undefined : 'the step ended while this span was open')
  }

  /** The total so far, as a member of a report item. */
  usage(): string {
    const calls = new CallList().add(this.#added.list()).add(this.#set.calls)
    for (const span of this.#withUsage) calls.add(span.calls())
    const usage = usageField(calls.list())
    return usage ? `,"usage":${JSON.stringify(usage)}` : ''
  }

  /** The JSON members for a report item, each with a leading comma: the total usage, and the spans not yet sent. */
  drain(): string {
    for (const span of this.#unannounced) {
      if (this.#unsentChars >= MAX_UNSENT_CHARS) break
      this.#keep(span, 'running')
    }
    const spans = this.#unsent
    this.#unsent = []
    this.#unsentChars = 0
    return this.usage() + (spans.length > 0 ? `,"spans":[${spans}]` : '')
  }

  #keep(span: OpenSpan, status: Span['status'], errorMessage?: string): void {
    const text = JSON.stringify(span.toSpan(status, errorMessage))
    this.#unannounced.delete(span)
    this.#unsent.push(text)
    this.#unsentChars += text.length
  }

  #end(span: OpenSpan, errorMessage?: string): void {
    if (!this.#open.delete(span)) return
    const status = errorMessage === undefined ? 'ok' : 'error'
    const calls = span.calls(status)
    this.#added.add(calls)
    // A call with no counts is known only now, and a ceiling must hear of it before the next one is made.
    if (calls.length > span.calls().length) this.usageChanged()
    this.#keep(span, status, errorMessage)
    span.forgetCalls()
    this.#withUsage.delete(span)
    if (this.#unsent.length >= MAX_UNSENT_SPANS || this.#unsentChars >= MAX_UNSENT_CHARS) this.#listener.spansPiledUp()
  }
}
