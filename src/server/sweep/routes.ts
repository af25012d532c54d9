import type { Handlers } from '../http/route.ts'
import { sweep } from './sweep.ts'

export const sweepHandlers = {
  sweep: {
    summary: 'Wake overdue runs and erase those past their retention, in every project',
    access: 'deployment',
    handle: ({ platform }) => sweep(platform),
  },
} satisfies Partial<Handlers>
