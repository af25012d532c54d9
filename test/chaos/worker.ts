// A worker process of the crash test: `node worker.ts <seed> <ledger url>`, with STEPWARD_URL and STEPWARD_KEY set.
import { Client, Worker } from 'stepward'
import { notingFetch, workflowsOf } from './bodies.ts'
import { generateDefinitions } from './workflows.ts'

const [seed, ledgerUrl = ''] = process.argv.slice(2)

const workflows = workflowsOf({ ledgerUrl, definitions: [...generateDefinitions(Number(seed))] })
const worker = new Worker(new Client({ fetch: notingFetch(ledgerUrl) }), {
  concurrency: 32,
  leaseMs: 2_000,
  onError: () => {},
  onStepFailure: () => {},
})
const serving = worker.register(...workflows).serve()
await worker.ready()
console.log('serving')
await serving
