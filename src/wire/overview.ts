import type { RunStatus } from './generated.ts'

export const END_STATUSES = ['succeeded', 'failed', 'timed_out', 'cancelled'] as const satisfies RunStatus[]
export type EndStatus = (typeof END_STATUSES)[number]
