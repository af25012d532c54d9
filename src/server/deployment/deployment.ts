import { SWEEP_NOTED_EVERY_MS } from '../../wire/deployment.ts'
import type { Host, Platform } from '../platform/ports.ts'
import { recordFormat } from '../platform/record.ts'
import type { DeploymentCalls, DeploymentState } from './client.ts'

const records = recordFormat(1)

const STATE = 'state'

export class Deployment implements DeploymentCalls {
  readonly #host: Host
  readonly #platform: Platform

  constructor(host: Host, platform: Platform) {
    this.#host = host
    this.#platform = platform
  }

  read(): DeploymentState {
    return records.read(this.#host.keyed.get(STATE)) ?? {}
  }

  record(found: { jurisdiction?: string }): DeploymentState {
    const state = this.read()
    const { since = this.#platform.now(), jurisdiction = found.jurisdiction } = state
    if (since !== state.since || jurisdiction !== state.jurisdiction) this.#write({ ...state, since, jurisdiction })
    return this.read()
  }

  noteSweep({ error }: { error?: string }): void {
    const state = this.read()
    const at = this.#platform.now()
    const isNews = !state.sweep || state.sweep.error !== error || at - state.sweep.at >= SWEEP_NOTED_EVERY_MS
    if (isNews) this.#write({ ...state, sweep: { at, error } })
  }

  #write(state: DeploymentState): void {
    this.#host.transact(() => this.#host.keyed.put(STATE, records.encode(state)))
  }
}
