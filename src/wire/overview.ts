import type { RunStatus } from './generated.ts'

export type { Backlog, DefinitionOverview, Overview, OverviewQuery, OverviewTotal, RunError, Trend } from './generated.ts'

export const END_STATUSES = ['succeeded', 'failed', 'timed_out', 'cancelled'] as const satisfies RunStatus[]
export type EndStatus = (typeof END_STATUSES)[number]
