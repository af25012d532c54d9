/** A Runner runs bodies for one run that has more ready than its own object has connections. It stores nothing. */
import type { Platform } from '../platform/ports.ts'
import { type Stub, stub } from '../platform/rpc.ts'

export interface Assignment {
  runId: string
  definitionId: string
  workerId: string
  /** The most bodies at once. */
  slots: number
}

export interface RunnerCalls {
  /** Claims from the run as a worker does, and answers when it is done. `busy`: it is still serving an earlier call. */
  serve(assignment: Assignment): Promise<'served' | 'nothing' | 'busy'>
}

export const runnerOf = (platform: Platform, runId: string, number: number): Stub<RunnerCalls> =>
  stub(platform, 'Runner', `${runId}/${number}`)
