import { isObject } from '../../common/json.ts'
import type { Json, JsonObject } from '../../common/json-types.ts'
import type { Correlation } from '../../wire/runs.ts'
import type { Lease } from '../../wire/steps.ts'
import type { StepContext, StepwardEnv } from '../context.ts'
import { StepFailure } from '../errors.ts'
import { storedText } from '../json-text.ts'
import type { Telemetry } from './telemetry.ts'

/** What a context needs from the job that runs its body. */
export interface RunningAttempt {
  readonly lease: Lease
  readonly env: StepwardEnv
  readonly signal: AbortSignal
  readonly telemetry: Telemetry
  statePatch: JsonObject | undefined
  saveCheckpoint(text: string): Promise<void>
}

/** The part of a job that a body may touch. Its functions are bound, so `ctx` can be destructured. */
export class AttemptContext implements StepContext {
  readonly runId: string
  readonly version: number
  readonly stepKey: string
  readonly attempt: number
  readonly idempotencyKey: string
  readonly correlation: Correlation
  readonly env: StepwardEnv
  state: JsonObject
  checkpoint: Json | undefined
  readonly #job: RunningAttempt

  constructor(job: RunningAttempt) {
    const { lease } = job
    this.#job = job
    this.runId = lease.run_id
    this.version = lease.definition_version
    this.stepKey = lease.step_key
    this.attempt = lease.attempt
    this.idempotencyKey = lease.idempotency_key
    this.correlation = lease.correlation
    this.env = job.env
    this.state = lease.state
    this.checkpoint = lease.checkpoint
  }

  get signal(): AbortSignal {
    return this.#job.signal
  }

  setState: StepContext['setState'] = (patch) => {
    if (!isObject(JSON.parse(storedText('state', patch)))) {
      throw new StepFailure('setState takes an object of the members to set', { class: 'invalid_input' })
    }
    // JSON would drop a member that is `undefined`, and the run would keep its old value.
    const members = Object.fromEntries(Object.entries(patch).map(([name, value]) => [name, value ?? null]))
    this.#job.statePatch = { ...this.#job.statePatch, ...members }
    this.state = { ...this.state, ...members }
  }

  addUsage: StepContext['addUsage'] = (usage) => this.#job.telemetry.addUsage(usage)

  setUsage: StepContext['setUsage'] = (usage, options) => this.#job.telemetry.setUsage(usage, options)

  withSpan: StepContext['withSpan'] = (name, body, options) => this.#job.telemetry.trace(undefined, name, body, options)

  saveCheckpoint: StepContext['saveCheckpoint'] = async (checkpoint) => {
    const text = storedText('checkpoint', checkpoint)
    await this.#job.saveCheckpoint(text)
    this.checkpoint = JSON.parse(text)
  }
}
