import type { JsonObject } from '../../common/json-types.ts'
import type { HookRequest, KeyRequest, ProjectSettings, ScheduleRequest } from '../../wire/operations.ts'
import type {
  BulkRequest,
  CancelRequest,
  EventRequest,
  RetryRequest,
  RunFilter,
  SignalRequest,
  StartRequest,
} from '../../wire/runs.ts'
import type {
  ClaimRequest,
  CompleteRequest,
  FailRequest,
  HeartbeatRequest,
  ReportItem,
  ReportRequest,
  WithdrawRequest,
} from '../../wire/steps.ts'

interface PageQuery {
  cursor?: string
  limit?: number
}

/** What a value is once it has passed the entry of the same name in schemas/requests.schema.json. */
export interface Requests {
  PathParameters: Record<string, string>
  ProjectQuery: { project?: string }
  PageQuery: Pick<PageQuery, 'cursor'>
  WaitQuery: { wait_ms?: number }
  DefinitionsQuery: { id?: string; current?: boolean; cursor?: string }
  VersionQuery: { version?: number }
  RunsQuery: RunFilter & PageQuery
  RunQuery: PageQuery & { values?: boolean; step_key?: string }
  JournalQuery: { after?: number; limit?: number; values?: boolean }
  EmptyRequest: { project?: string }
  DefinitionRequest: JsonObject
  CurrentRequest: { version: number }
  StartRequest: StartRequest
  StartBatch: { runs: unknown[] }
  CancelRequest: CancelRequest
  RetryRequest: RetryRequest
  BulkCancelRequest: BulkRequest
  BulkRetryRequest: BulkRequest
  SignalRequest: SignalRequest
  EventRequest: EventRequest
  EventBatch: { events: unknown[] }
  RegisterRequest: { worker_id: string; definitions: JsonObject[] }
  ClaimRequest: ClaimRequest
  WithdrawRequest: WithdrawRequest
  LeaseRequest: { project?: string; worker_id?: string }
  HeartbeatRequest: HeartbeatRequest
  CompleteRequest: CompleteRequest
  FailRequest: FailRequest
  ReportItem: Pick<ReportItem, 'lease_id' | 'type'>
  ReportRequest: Omit<ReportRequest, 'items'> & { items: unknown[] }
  KeyRequest: KeyRequest
  HookRequest: HookRequest
  ScheduleRequest: ScheduleRequest
  ProjectSettings: ProjectSettings
}
