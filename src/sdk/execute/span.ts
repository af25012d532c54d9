import { clip } from '../../common/json.ts'
import type { Json, JsonObject } from '../../common/json-types.ts'
import type { Span, Usage } from '../../wire/steps.ts'
import type { ReportedUsage, SetUsageOptions, SpanOptions, StepSpan } from '../context.ts'
import { messageOf } from '../errors.ts'
import { jsonText } from '../json-text.ts'
import type { Runtime } from '../runtime.ts'
import { RunningCount } from './running-count.ts'
import { CallList, callsOf, usageField } from './usage.ts'

const MAX_VALUE_CHARS = 65_536
const MAX_NAME_CHARS = 200
const MAX_ERROR_CHARS = 2_000

/** What a span needs from the attempt that it belongs to. */
export interface SpanHost {
  readonly runtime: Runtime
  usageChanged(span: OpenSpan): void
  trace<Result>(
    parent: OpenSpan,
    name: string,
    body: (span: StepSpan) => Result | PromiseLike<Result>,
    options?: SpanOptions,
  ): Promise<Result>
}

/** A copy for the trace. A trace never fails a step, and never cuts a value: half a secret would escape redaction. */
function snapshot(name: string, value: unknown): Json | undefined {
  if (value === undefined) return undefined
  try {
    const text = jsonText(name, value)
    return text.length > MAX_VALUE_CHARS ? `[left out: ${text.length} characters of JSON]` : JSON.parse(text)
  } catch (error) {
    return `[left out: ${messageOf(error)}]`
  }
}

function newSpanId(runtime: Runtime): string {
  const half = (): string => (2 ** 32 + Math.floor(runtime.random() * 2 ** 32)).toString(16).slice(1)
  return half() + half()
}

export class OpenSpan implements StepSpan {
  readonly spanId: string
  readonly host: SpanHost
  readonly #span: Omit<Span, 'kind' | 'status' | 'usage'> & { kind?: string }
  #added = new CallList()
  #set = new RunningCount()

  constructor(host: SpanHost, parentId: string, name: string, options: SpanOptions = {}) {
    this.host = host
    this.spanId = newSpanId(host.runtime)
    this.#span = {
      span_id: this.spanId,
      parent_span_id: parentId,
      name: clip(name || 'span', MAX_NAME_CHARS),
      kind: options.kind,
      start_time: new Date(host.runtime.now()).toISOString(),
    }
    this.setInput(options.input)
    if (options.attributes) this.setAttributes(options.attributes)
  }

  /** A model that answered has cost something, counted or not. One that is still at work or that failed may not have. */
  calls(status: Span['status'] = 'running'): Usage[] {
    // An added call that has its model is complete: a later `setModel` is about another call.
    const added = this.#added.list().map((call) => (call.model === undefined ? this.#named(call) : call))
    const calls = new CallList()
      .add(added)
      .add(this.#set.calls.map((call) => this.#named(call)))
      .list()
    return calls.length === 0 && status === 'ok' && this.#span.model ? [this.#named({})] : calls
  }

  /** Once the attempt has taken over this span's calls, only those that come later are still the span's. */
  forgetCalls(): void {
    this.#added = new CallList()
    this.#set = new RunningCount()
  }

  withSpan: StepSpan['withSpan'] = (name, body, options) => this.host.trace(this, name, body, options)

  setModel(model: string, provider?: string): void {
    Object.assign(this.#span, { model, provider })
    if (this.calls().length > 0) this.host.usageChanged(this)
  }

  addUsage(usage: ReportedUsage): void {
    // Named now, since the span may go on to another model.
    this.#added.add(callsOf(usage).map((call) => this.#named(call)))
    this.host.usageChanged(this)
  }

  setUsage(usage: ReportedUsage, options?: SetUsageOptions): void {
    const calls = callsOf(usage).map((call) => this.#named(call))
    this.#added.add(this.#set.set(calls, options))
    this.host.usageChanged(this)
  }

  setAttributes(attributes: JsonObject): void {
    const merged = snapshot('attributes', { ...this.#span.attributes, ...attributes })
    this.#span.attributes = typeof merged === 'string' ? { attributes: merged } : (merged as JsonObject)
  }

  setInput(input: unknown): void {
    this.#span.input = snapshot('input', input)
  }

  setOutput(output: unknown): void {
    this.#span.output = snapshot('output', output)
  }

  /** The span as it stands: still `running`, or ending now. */
  toSpan(status: Span['status'], errorMessage?: string): Span {
    const calls = this.calls(status)
    const { model = calls[0]?.model, provider = calls[0]?.provider, kind = model ? 'model' : 'custom' } = this.#span
    const end_time = status === 'running' ? undefined : new Date(this.host.runtime.now()).toISOString()
    const error = errorMessage === undefined ? undefined : { message: clip(errorMessage, MAX_ERROR_CHARS) }
    return { ...this.#span, kind, model, provider, usage: usageField(calls), status, end_time, error }
  }

  #named(call: Usage): Usage {
    const { model = this.#span.model, provider = this.#span.provider, request_model = this.#span.model } = call
    return { ...call, model, provider, request_model: request_model === model ? undefined : request_model }
  }
}
