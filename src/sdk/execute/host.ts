import type { Lease, ReportAnswer, ReportItem } from '../../wire/steps.ts'
import type { StepwardEnv } from '../context.ts'
import type { Runtime } from '../runtime.ts'
import type { FailedAttempt } from './failure.ts'

/** A report item whose other members are already JSON text, each with a leading comma. */
export interface Message {
  type: ReportItem['type']
  members: string
}

/** The place where jobs run. */
export interface JobSetting {
  readonly env: StepwardEnv
  /** The same object for all jobs that one crash would end. */
  readonly process: object
  /** How long a body that begins now may take. Where there is a limit, a body that was aborted is not waited for. */
  timeLimit?(): { ms: number; advice: string }
  /** Called as each body begins. */
  count?(): CountedBody
  notify(error: Error): void
  onStepFailure(failed: FailedAttempt): void
}

export interface CountedBody {
  /** Whether a failure with this message was the place's fault. The lease is then left to lapse. */
  excuses(message: string): boolean
  end(): void
}

/** What a job needs from whatever leased it. */
export interface JobHost {
  readonly runtime: Runtime
  readonly setting: JobSetting
  /** Once set, an `at_most_once` body that has not begun is handed back. */
  readonly stopping: boolean
  /** Tells the engine, in order for each lease. `onAnswer` is called once, with an error if no answer could be had. */
  report(lease: Lease, message: Message, onAnswer: (answer: ReportAnswer) => void): void
}
