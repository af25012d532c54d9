// A worker process of the crash test: `node worker.ts <seed> <ledger url>`, with STEPWARD_URL and STEPWARD_KEY set.
import { Client, Worker } from 'stepward'
import type { ReportReply, ReportRequest } from '../../src/wire/steps.ts'
import { callLedger, workflowsOf } from './bodies.ts'
import { generateDefinitions } from './workflows.ts'

const [seed, ledgerUrl = ''] = process.argv.slice(2)

/** Tells the ledger of each result that the engine acknowledges. */
async function fetchAndNote(url: string, init: RequestInit): Promise<Response> {
  const response = await fetch(url, init)
  if (!url.endsWith('/steps/report') || !response.ok) return response
  const { items }: ReportRequest = JSON.parse(String(init.body))
  const { answers } = (await response.clone().json()) as ReportReply
  const marks = items
    .filter((_, index) => !('error' in (answers[index] ?? { error: 'no answer' })))
    .map((item) =>
      item.type === 'fail' ? item.error.message : 'output' in item && (item.output as { mark?: string }).mark,
    )
  await callLedger(ledgerUrl, '/accepted', marks)
  return response
}

const workflows = workflowsOf({ ledgerUrl, definitions: [...generateDefinitions(Number(seed))] })
const worker = new Worker(new Client({ fetch: fetchAndNote }), {
  concurrency: 32,
  leaseMs: 2_000,
  onError: () => {},
  onStepFailure: () => {},
})
const serving = worker.register(...workflows).serve()
await worker.ready()
console.log('serving')
await serving
