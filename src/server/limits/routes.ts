import { timestamp } from '../../common/time.ts'
import { addUsd, budgetGateName } from '../../engine/index.ts'
import type { Handlers } from '../http/route.ts'
import { gateOf } from './client.ts'

export const budgetHandlers = {
  getBudget: {
    summary: 'Read how much has been spent under a budget key',
    access: ['read'],
    async handle({ platform, project, query: { key, per_ms } }) {
      const gate = gateOf(platform, budgetGateName(project, key))
      const { spentUsd, terms, freeInMs } = await gate.budgetUse({ perMs: per_ms })
      return {
        key,
        spent_usd: spentUsd,
        max_usd: terms?.maxUsd,
        remaining_usd: terms && Math.max(addUsd(terms.maxUsd, -spentUsd), 0),
        per_ms: terms?.perMs,
        available_at: freeInMs === undefined ? undefined : timestamp(platform.now() + freeInMs),
      }
    },
  },
} satisfies Partial<Handlers>
