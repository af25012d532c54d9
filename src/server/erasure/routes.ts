import type { Handlers } from '../http/route.ts'
import { eraseRun, eraseSubject } from './erase.ts'

export const erasureHandlers = {
  eraseRun: {
    summary: 'Erase an ended run and every run under it',
    access: ['admin'],
    limits: 'hides',
    handle: ({ caller, params }) => eraseRun(caller, params.run_id),
  },
  eraseSubject: {
    summary: 'Erase every ended tree of runs with this correlation.user_id',
    access: ['admin'],
    handle: ({ caller, project, params }) => eraseSubject(caller, project, params.user_id),
  },
} satisfies Partial<Handlers>
