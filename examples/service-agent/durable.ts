import { workflow } from 'stepward'
import type { ModelProvider } from 'stepward/agent'
import { createAgent, forkWithSignOff } from './agent.ts'

/** The same graph as one durable step. Register the result with a `Worker`. */
export function serviceDesk(provider: ModelProvider) {
  return workflow({ id: 'service_desk', limits: { maxCostUsd: 0.5 } })
    .agent('reply', forkWithSignOff(createAgent(provider)).asStep(), { retry: { maxAttempts: 3 } })
    .output('${steps.reply.output}')
}
