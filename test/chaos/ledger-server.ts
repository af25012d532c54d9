import { randomInt, randomUUID } from 'node:crypto'
import { setTimeout } from 'node:timers/promises'
import { DEFAULT_POOL } from '../../src/wire/steps.ts'
import type { Execution, Result } from '../simulation/ledger.ts'
import { listenOnLoopback } from '../support/loopback.ts'

/** A call from a chain: the marks of the steps before it, and last its own. */
export interface Effect {
  runId: string
  stepKey: string
  marks: string[]
}

export type LedgerServer = Awaited<ReturnType<typeof startLedger>>

function drawResult(mark: string): Result {
  if (randomInt(12) === 0) {
    return { lease_id: '', type: 'fail', error: { class: randomInt(4) === 0 ? 'fatal' : 'retryable', message: mark } }
  }
  const items = Array.from({ length: randomInt(4) }, () => randomInt(10))
  return { lease_id: '', type: 'complete', output: { mark, n: randomInt(10), items } }
}

/** The outside world of the crash test. It is in the process that is never killed, so it forgets nothing. */
export async function startLedger() {
  const executions = new Map<string, Execution>()
  const effects: Effect[] = []
  let onEffect: (() => void) | undefined

  const routes = {
    async '/executions'(lease: Execution['lease']) {
      const mark = randomUUID()
      const execution: Execution = { lease, pools: [DEFAULT_POOL], beganMs: Date.now(), costUsd: 0, accepted: false }
      executions.set(mark, execution)
      await setTimeout(randomInt(10) === 0 ? randomInt(800) : randomInt(20))
      execution.result = drawResult(mark)
      return execution.result
    },
    '/accepted'(marks: string[]) {
      for (const mark of marks) Object.assign(executions.get(mark) ?? {}, { accepted: true })
    },
    '/effects'(effect: Effect) {
      effects.push(effect)
      onEffect?.()
    },
  }
  const server = await listenOnLoopback(({ url, body }) =>
    routes[url.pathname as keyof typeof routes](JSON.parse(body)),
  )

  return {
    ...server,
    effects,
    executions: () => [...executions.values()],
    /** Calls `strike` as the `count`th effect from now arrives, before that is answered. */
    atEffect: (count: number, strike: () => Promise<void>) =>
      new Promise<void>((resolve) => {
        const due = effects.length + count
        onEffect = () => effects.length === due && resolve(strike())
      }),
  }
}
