import { createEngine } from '../../src/cloudflare/index.ts'
import { assistant, crawler, report } from './agents.ts'

export * from '../../src/cloudflare/index.ts'

export default createEngine({
  workflows: [assistant, crawler, report],
  onStepFailure() {},
  fetch: () => new Response("the user's own route", { status: 404 }),
})
