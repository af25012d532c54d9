/**
 * The sweep is split into tasks, each with a Sweeper object of its own. A turn at a task stays within the calls that one
 * invocation may make, and what is left goes on by that object's alarm.
 */
import type { SweepReport } from '../../wire/operations.ts'
import { catalogName } from '../catalog/address.ts'
import type { CatalogAddress, DueRunsRequest, RetentionPolicy } from '../catalog/calls.ts'
import type { Platform } from '../platform/ports.ts'
import { type Stub, stub } from '../platform/rpc.ts'

/** Under half of the free plan's 1,000, since a call that arrives during a turn is charged for the rest of that one too. */
export const CALLS_PER_TURN = 450

export type Task =
  /** Finds the other tasks and hands them out. `code` names the Worker's workflows, if it has any. */
  | { kind: 'deployment'; code?: string; left?: Task[] }
  /** The runs of one project and shard. */
  | ({ kind: 'catalog'; address: CatalogAddress } & Omit<DueRunsRequest, 'endedBy' | 'limit'>)
  /** Schedules, endpoints and mailboxes whose alarms may have been lost. */
  | { kind: 'checks' }
  /** The rows that 0.1.0 stored. */
  | { kind: 'old_rows'; shard: number; volume: number }
  /** Named after the code, so that an object which still runs the code before it is never asked. */
  | { kind: 'release'; code: string }

export type TaskOf<Kind extends Task['kind']> = Extract<Task, { kind: Kind }>

export interface Turn extends Omit<SweepReport, 'has_more'> {
  /** What is left of the task. */
  next?: Task
  /** Another Sweeper goes on with its part. */
  othersGoOn?: boolean
  /** The first thing that went wrong, if the turn went on past it. */
  failure?: unknown
}

export interface SweeperCalls {
  /** Begins the task anew, and answers after one turn. */
  work(request: { task: Task; policy: RetentionPolicy }): Promise<SweepReport>
  /** Does nothing but make the object exist, near its caller. */
  place(): void
}

function nameOf(task: Task): string {
  if (task.kind === 'catalog') return `catalog/${catalogName(task.address)}`
  if (task.kind === 'old_rows') return `old_rows/${task.shard}/${task.volume}`
  return task.kind === 'release' ? `release/${task.code}` : task.kind
}

export const sweeperOf = (platform: Platform, task: Task): Stub<SweeperCalls> => stub(platform, 'Sweeper', nameOf(task))
