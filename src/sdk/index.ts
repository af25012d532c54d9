export type { ErrorBody, ErrorCode } from '../common/errors.ts'
export type { Json, JsonObject } from '../common/json-types.ts'
export type { DefinitionDocument } from '../definition/types.ts'
export type * from '../wire/operations.ts'
export type * from '../wire/runs.ts'
export type { ErrorClass, Lease, Span, StepError, Usage } from '../wire/steps.ts'
export type { Workflow } from './builder/blueprint.ts'
export { all, any, type Condition, not, when } from './builder/guards.ts'
export type { MemberBuilder } from './builder/members.ts'
export type {
  ChildOptions,
  CompensateOptions,
  ForeachOptions,
  LoopOptions,
  NodeOptions,
  SleepOptions,
  SleepUntilOptions,
  WaitForOptions,
  WorkflowOptions,
  WorkOptions,
} from './builder/options.ts'
export { type WorkflowBuilder, workflow } from './builder/workflow.ts'
export { Client } from './client/client.ts'
export type { CallOptions, ClientOptions } from './client/connection.ts'
export type { KeyedEvent, Signal } from './client/events.ts'
export type { HookOptions } from './client/operations.ts'
export type { Start, StartOptions, SucceededRun, WaitOptions } from './client/runs.ts'
export type { WatchOptions } from './client/watch.ts'
export type { ModelUsage, ReportedUsage, SpanOptions, StepBody, StepContext, StepSpan, Tracer } from './context.ts'
export {
  ApiError,
  ConnectionError,
  type FailureOptions,
  RetryableError,
  RunFailedError,
  StepFailure,
  WaitTimeoutError,
} from './errors.ts'
export type { FailedAttempt } from './execute/failure.ts'
export { type StopOptions, Worker, type WorkerOptions } from './poll/worker.ts'
export type { Runtime } from './runtime.ts'
