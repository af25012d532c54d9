import { Connection } from '../../sdk/client/connection.ts'
import { serveRun } from '../../sdk/poll/serve-run.ts'
import { EXECUTOR_TERMS } from '../../wire/leases.ts'
import type { Host, Platform } from '../platform/ports.ts'
import type { Assignment, RunnerCalls } from './client.ts'
import { jobSetting, LONGEST_BODY_MS } from './environment.ts'
import { inProcess } from './in-process.ts'
import { Invocation } from './invocation.ts'

/** After this it begins no more bodies, so that the call which it serves does not stay open for hours. */
const TAKES_FOR_MS = 60_000

export class Runner implements RunnerCalls {
  readonly #platform: Platform
  #busy = false

  constructor(_host: Host, platform: Platform) {
    this.#platform = platform
  }

  async serve({ runId, definitionId, workerId, slots }: Assignment): ReturnType<RunnerCalls['serve']> {
    const platform = this.#platform
    const { code } = platform
    if (this.#busy) return 'busy'
    if (!code) return 'nothing'
    this.#busy = true
    const takesUntil = platform.now() + TAKES_FOR_MS
    const outOfTime = new AbortController()
    const cancelTimer = platform.setTimer(2 * TAKES_FOR_MS + LONGEST_BODY_MS, () => outOfTime.abort())
    try {
      const bodies = await code.bodies(platform)
      const own = bodies.versions()[definitionId]
      if (!own) return 'nothing'
      const invocation = new Invocation(platform)
      const { pools, leaseMs } = code
      const leases = await serveRun({
        runId,
        signal: outOfTime.signal,
        connection: new Connection({ ...inProcess(platform), project: code.project }),
        terms: {
          worker_id: workerId,
          lease_ms: leaseMs,
          pools,
          ...EXECUTOR_TERMS,
          versions: { [definitionId]: own },
        },
        concurrency: slots,
        heartbeatMs: Math.floor(leaseMs / 3),
        bodyFor: (lease) => bodies.find(lease),
        setting: jobSetting(platform, code, invocation),
        mayTake: () => (platform.now() < takesUntil ? invocation.room : 0),
      })
      return leases.length > 0 ? 'served' : 'nothing'
    } catch (error) {
      // The run calls again while it has steps ready.
      platform.logFault(error)
      return 'nothing'
    } finally {
      cancelTimer()
      this.#busy = false
    }
  }
}
