import type { Handlers } from '../http/route.ts'
import { createRunToken } from './run-tokens.ts'

export const tokenHandlers = {
  createToken: {
    summary: "Make a token for one run, for an end user's browser",
    access: ['read', 'execute'],
    limits: 'hides',
    handle: ({ caller, params, body, key }) => createRunToken(caller, params.run_id, body, key),
  },
} satisfies Partial<Handlers>
