import type { DefinitionOverview, RunCounts, RunStatus } from './generated.ts'

export type {
  Backlog,
  DefinitionOverview,
  Overview,
  OverviewQuery,
  OverviewTotal,
  RunError,
  Trend,
} from './generated.ts'

export const END_STATUSES = ['succeeded', 'failed', 'timed_out', 'cancelled'] as const satisfies RunStatus[]
export type EndStatus = (typeof END_STATUSES)[number]

/** A run that timed out has failed too, as far as an operator is concerned. */
export const failedIn = (runs: RunCounts): number => runs.failed + runs.timed_out

export const endedIn = (runs: RunCounts): number => END_STATUSES.reduce((sum, status) => sum + runs[status], 0)

export const backlogIn = (definitions: DefinitionOverview[]): number =>
  definitions.reduce((sum, { backlog_runs }) => sum + backlog_runs, 0)
