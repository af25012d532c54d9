import type { SpanOptions, StepSpan, Tracer } from '../../sdk/context.ts'
import { snapshot } from '../copies.ts'
import type { ErrorSummary, ExecutionEvent, ExecutionRecord, Observer, ProgressReport } from './records.ts'

type RunIdentity = Pick<ExecutionRecord, 'workflowInvocationId' | 'workflowId' | 'agentId' | 'branchId' | 'scope'>
export type Place = Pick<ExecutionRecord, 'nodeId' | 'visit' | 'round'>

/** Calls a listener whose failure, now or later, must not reach the run. */
export function notify<Value>(listener: ((value: Value) => unknown) | undefined, value: Value): void {
  try {
    const result = listener?.(value)
    if (result instanceof Promise) result.catch(() => {})
  } catch {}
}

/** Numbers one run's records, and decides what content they may hold. */
export class Recorder {
  readonly allowsContent: boolean
  readonly #identity: RunIdentity
  readonly #observers: Observer[]
  #sequence = 0

  constructor(identity: RunIdentity, observers: Observer[], allowsContent: boolean) {
    this.#identity = identity
    this.#observers = observers
    this.allowsContent = allowsContent
  }

  emit(place: Place, event: ExecutionEvent): void {
    if (this.#observers.length === 0) return
    // Object.assign, because V8 copies objects of many shapes several times slower with spreads.
    const record = Object.assign({ sequence: ++this.#sequence, time: Date.now() }, event, place, this.#identity)
    for (const observer of this.#observers) notify(observer, record)
  }

  /** A copy of the fields in `content` mode, and nothing otherwise. */
  content<Fields extends object>(fields: Fields): Fields | undefined {
    return this.allowsContent ? snapshot(fields) : undefined
  }

  progress(report: ProgressReport | undefined): ProgressReport {
    const kept: ProgressReport = {}
    if (typeof report?.usedModel === 'boolean') kept.usedModel = report.usedModel
    const payload = this.allowsContent ? report?.payload : undefined
    if (payload !== undefined) kept.payload = snapshot(payload)
    return kept
  }

  /** Runs `body` in a span. An error's message is content, so without it the span gets only the error's name and code. */
  async trace<Value>(
    tracer: Tracer,
    name: string,
    body: (span: StepSpan) => Promise<Value>,
    options: SpanOptions,
  ): Promise<Value> {
    if (this.allowsContent) return tracer.withSpan(name, body, options)
    let failure: { error: unknown } | undefined
    const withhold = (error: unknown): never => {
      failure = { error }
      throw new Error(Object.values(this.summarize(error)).join(' '))
    }
    try {
      return await tracer.withSpan(name, (span) => body(span).catch(withhold), options)
    } catch (error) {
      throw failure ? failure.error : error
    }
  }

  summarize(error: unknown): ErrorSummary {
    if (!(error instanceof Error))
      return { name: 'Error', ...(typeof error === 'string' && this.content({ message: error })) }
    const code = 'code' in error && typeof error.code === 'string' ? { code: error.code } : undefined
    return { name: error.name, ...code, ...this.content({ message: error.message }) }
  }
}
