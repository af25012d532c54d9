import type { Json, JsonObject } from '../../definition/types.ts'
import type { Correlation } from '../../protocol/runs.ts'
import type { StepContext } from '../context.ts'
import { storedText } from '../json-text.ts'
import type { Job } from './job.ts'

/** The part of a job that a body may touch. Its functions are bound, so `ctx` can be destructured. */
export class AttemptContext implements StepContext {
  readonly runId: string
  readonly stepKey: string
  readonly attempt: number
  readonly idempotencyKey: string
  readonly correlation: Correlation
  state: JsonObject
  checkpoint: Json | undefined
  readonly #job: Job

  constructor(job: Job) {
    const { lease } = job
    this.#job = job
    this.runId = lease.run_id
    this.stepKey = lease.step_key
    this.attempt = lease.attempt
    this.idempotencyKey = lease.idempotency_key
    this.correlation = lease.correlation
    this.state = lease.state
    this.checkpoint = lease.checkpoint
  }

  get signal(): AbortSignal {
    return this.#job.signal
  }

  setState: StepContext['setState'] = (patch) => {
    this.#job.statePatch = { ...this.#job.statePatch, ...patch }
    this.state = { ...this.state, ...patch }
  }

  setUsage: StepContext['setUsage'] = (usage) => this.#job.telemetry.setUsage(usage)

  withSpan: StepContext['withSpan'] = (name, body, options) => this.#job.telemetry.trace(undefined, name, body, options)

  saveCheckpoint: StepContext['saveCheckpoint'] = async (checkpoint) => {
    const text = storedText('checkpoint', checkpoint)
    await this.#job.saveCheckpoint(text)
    this.checkpoint = JSON.parse(text)
  }
}
