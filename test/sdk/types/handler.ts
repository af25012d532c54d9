// Compiled by types.test.ts and never run.
import type { Handler } from 'stepward'
import { expectTypeOf } from 'vitest'

// `next build` wants a route's second parameter to be its own context, required, or else unknown.
expectTypeOf<Parameters<Handler>[1]>().toBeUnknown()
expectTypeOf<Handler>().toExtend<(request: Request, context: { params: Promise<object> }) => Promise<Response>>()
