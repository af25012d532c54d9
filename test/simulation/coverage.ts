import { nodeAt } from './history.ts'
import type { Simulation } from './simulate.ts'

/** How often the seeds reached each situation. A clean result means little if they reached none. */
export class Coverage {
  readonly counts = new Map<string, number>()

  add({ history, struck }: Simulation): void {
    for (const [fault, times] of struck) this.#count(`fault ${fault}`, times)
    for (const { run, body, attempts, journal } of history.records.values()) {
      this.#count(`run ${run.error_code ?? run.status}`)
      if (run.retry_of) this.#count('run retried')
      if (run.compensations?.length) this.#count('run compensated')
      if (run.idempotency_key?.startsWith('schedule:')) this.#count('run scheduled')
      for (const { kind } of journal) this.#count(`entry ${kind}`)
      for (const { step_key, status } of attempts) {
        const node = nodeAt(body, step_key.split(/[/[]/)[0] ?? '')
        if (node && 'kind' in node && status === 'succeeded') this.#count(`node ${node.kind}`)
      }
    }
    for (const { acknowledged, runId } of history.ledger.messages) {
      if (acknowledged) this.#count(`${runId ? 'signal' : 'event'} ${acknowledged.outcome}`)
    }
    for (const _ of history.ledger.erasures) this.#count('subject erased')
  }

  describe(): string {
    const names = [...this.counts.keys()].sort()
    return names.map((name) => `${String(this.counts.get(name)).padStart(10)}  ${name}`).join('\n')
  }

  #count(name: string, times = 1): void {
    this.counts.set(name, (this.counts.get(name) ?? 0) + times)
  }
}
