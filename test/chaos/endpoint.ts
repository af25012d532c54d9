// An endpoint process of the crash test: `node endpoint.ts <seed> <ledger url> <port>`, with STEPWARD_SECRET set.
import { createHandler } from 'stepward'
import { listenOnLoopback } from '../support/loopback.ts'
import { notingFetch, workflowsOf } from './bodies.ts'
import { generateDefinitions } from './workflows.ts'

const [seed, ledgerUrl = '', port] = process.argv.slice(2)

const handler = createHandler({
  workflows: workflowsOf({ ledgerUrl, definitions: [...generateDefinitions(Number(seed))] }),
  secret: process.env.STEPWARD_SECRET,
  fetch: notingFetch(ledgerUrl),
  onError: () => {},
  onStepFailure: () => {},
})
const { url } = await listenOnLoopback(
  ({ url, ...init }) => handler(new Request(url, init as RequestInit)),
  Number(port),
)
console.log(`serving ${url}`)
