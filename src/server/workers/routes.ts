import type { Handlers } from '../http/route.ts'
import { listWorkers } from './list.ts'

export const workerHandlers = {
  listWorkers: {
    summary: "List the polling workers seen lately, the endpoints and the engine's own Worker, with what each serves",
    access: ['read'],
    handle: ({ platform, project }) => listWorkers(platform, project),
  },
} satisfies Partial<Handlers>
