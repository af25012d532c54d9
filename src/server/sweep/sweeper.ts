import type { SweepReport } from '../../wire/operations.ts'
import type { RetentionPolicy } from '../catalog/calls.ts'
import { readRetention } from '../catalog/client.ts'
import { logUnlessRefusal, wakeBy } from '../platform/alarms.ts'
import type { Host, Platform, PlatformObject } from '../platform/ports.ts'
import { recordFormat } from '../platform/record.ts'
import type { SweeperCalls, Task, Turn } from './client.ts'
import { deploymentRetentionMs } from './retention.ts'
import { sweepCatalog } from './tasks/catalog.ts'
import { runChecks } from './tasks/checks.ts'
import { sweepDeployment } from './tasks/deployment.ts'
import { sweepOldRows } from './tasks/old-rows.ts'
import { renewRelease } from './tasks/release.ts'

const records = recordFormat(1)
const NEXT = 'next'

/** Works at one task of the sweep. It stores only what is left of that, and the next sweep makes good a lost alarm. */
export class Sweeper implements SweeperCalls, PlatformObject {
  readonly #host: Host
  readonly #platform: Platform
  /** Turns are taken one after another. */
  #lastTurn: Promise<unknown> = Promise.resolve()
  /** Calls that arrive during a turn share the next one. */
  #waiting: Promise<SweepReport> | undefined

  constructor(host: Host, platform: Platform) {
    this.#host = host
    this.#platform = platform
  }

  place(): void {}

  work({ task, policy }: { task: Task; policy: RetentionPolicy }): Promise<SweepReport> {
    this.#waiting ??= this.#inTurn(async () => {
      this.#waiting = undefined
      const { woken, erased, next, othersGoOn, failure } = await this.#takeTurn(task, policy, false)
      if (failure) throw failure
      return { woken, erased, has_more: next !== undefined || othersGoOn || undefined }
    })
    return this.#waiting
  }

  alarm(): Promise<void> {
    const platform = this.#platform
    return this.#inTurn(async () => {
      try {
        const task = records.read<Task>(this.#host.keyed.get(NEXT))
        if (!task) return
        // A setting may have changed since the turn before.
        const policy = { defaultRetentionMs: deploymentRetentionMs(platform), retention: await readRetention(platform) }
        const { failure } = await this.#takeTurn(task, policy, true)
        if (failure) logUnlessRefusal(platform, failure)
      } catch (error) {
        logUnlessRefusal(platform, error)
        await this.#host.destroy()
      }
    })
  }

  #inTurn<Result>(work: () => Promise<Result>): Promise<Result> {
    const result = this.#lastTurn.then(work)
    this.#lastTurn = result.catch(() => {})
    return result
  }

  async #takeTurn(task: Task, policy: RetentionPolicy, onAlarm: boolean): Promise<Turn> {
    const host = this.#host
    const turn = await turnAt(this.#platform, task, policy, onAlarm)
    if (turn.next) {
      host.transact(() => {
        host.keyed.put(NEXT, records.encode(turn.next))
        wakeBy(host, this.#platform.now(), this.#platform.now())
      })
    } else if (host.keyed.get(NEXT) !== undefined) await host.destroy()
    return turn
  }
}

function turnAt(platform: Platform, task: Task, policy: RetentionPolicy, onAlarm: boolean): Promise<Turn> {
  switch (task.kind) {
    case 'deployment':
      return sweepDeployment(platform, task, policy)
    case 'catalog':
      return sweepCatalog(platform, task, policy, onAlarm)
    case 'checks':
      return runChecks(platform)
    case 'old_rows':
      return sweepOldRows(platform, task, policy)
    case 'release':
      return renewRelease(platform)
  }
}
