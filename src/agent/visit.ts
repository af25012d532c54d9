import type { StepSpan } from '../sdk/context.ts'
import { Cancellation } from './cancellation.ts'
import type { NodeExecution } from './diagnostics/history.ts'
import type { Place, Recorder } from './diagnostics/recorder.ts'
import type { CallFacts, CallSubject, ExecutionEvent } from './diagnostics/records.ts'
import { blameNode } from './errors.ts'

/** One model or tool call that succeeded. */
export interface Invocation {
  /** The `invocationId` of its records. */
  id: string
  nodeId: string
  durationMs: number
}

export interface CallResult<Value, Details> {
  value: Value
  invocation: Invocation & Details
}

export interface CallInFlight {
  id: string
  cancellation: Cancellation
  /** Added to the call's last record and to its invocation. */
  facts: CallFacts
  span?: StepSpan
}

/** One execution of one node. What the node's ports do is recorded under it. */
export class Visit {
  readonly place: Place
  readonly execution: NodeExecution
  readonly recorder: Recorder
  readonly cancellation: Cancellation
  readonly #span: StepSpan | undefined

  constructor(place: Place, recorder: Recorder, cancellation: Cancellation, span?: StepSpan) {
    this.place = place
    this.execution = { nodeId: place.nodeId, visit: place.visit, round: place.round, status: 'running', subFlow: [] }
    this.recorder = recorder
    this.cancellation = cancellation
    this.#span = span
  }

  get open(): boolean {
    return this.execution.status === 'running' && !this.cancellation.cancelled
  }

  emit(event: ExecutionEvent): void {
    this.recorder.emit(this.place, event)
  }

  /** Records a call, gives it a span inside a durable step, and stops waiting for it when it or the run is cancelled. */
  async call<Value, Subject extends CallSubject>(
    subject: Subject,
    request: { input: unknown; signal?: AbortSignal; replayed?: boolean; onEnd?(): void },
    work: (call: CallInFlight) => Value | PromiseLike<Value>,
  ): Promise<CallResult<Value, Subject & CallFacts>> {
    this.cancellation.check()
    const [kind, name] = 'toolId' in subject ? ['tool', subject.toolId] : ['model', subject.modelId]
    const { nodeId } = this.place
    const id = crypto.randomUUID()
    const startedAtMs = Date.now()
    const cancellation = new Cancellation(`The ${kind} call`, [request.signal], this.cancellation)
    const facts: CallFacts = request.replayed ? { replayed: true } : {}
    const emit = (phase: string, fields?: object) =>
      this.emit({ type: `${kind}.${phase}`, invocationId: id, ...subject, ...fields } as ExecutionEvent)
    const perform = async (span?: StepSpan) => {
      if (this.recorder.allowsContent) span?.setInput(request.input)
      // `onEnd` runs while the span is still open, also when the call is cancelled and `work` goes on.
      const value = await cancellation.race(() => work({ id, cancellation, facts, span })).finally(request.onEnd)
      if (this.recorder.allowsContent) span?.setOutput(value)
      return value
    }

    emit('start', this.recorder.content({ input: request.input }))
    try {
      // A replayed call has its span already, under the attempt that made it.
      const value = await (this.#span && !request.replayed
        ? this.recorder.trace(this.#span, name, perform, { kind })
        : perform())
      const durationMs = Date.now() - startedAtMs
      emit('complete', { durationMs, ...facts, ...this.recorder.content({ output: value }) })
      return { value, invocation: { id, nodeId, durationMs, ...subject, ...facts } }
    } catch (error) {
      blameNode(error, nodeId)
      emit('error', { durationMs: Date.now() - startedAtMs, ...facts, error: this.recorder.summarize(error) })
      throw error
    } finally {
      cancellation.release()
    }
  }
}
