// A worker process of the crash test: `node worker.ts <seed> <ledger folder>`, with STEPWARD_URL and STEPWARD_KEY set.
import { randomInt, randomUUID } from 'node:crypto'
import { setTimeout } from 'node:timers/promises'
import { Client, type StepBody, StepFailure, Worker } from '../../src/sdk/index.ts'
import { DEFAULT_POOL, type ReportReply, type ReportRequest } from '../../src/wire/steps.ts'
import { note } from './ledger-file.ts'
import { asWorkflow, generateDefinitions } from './workflows.ts'

const [seed, folder = ''] = process.argv.slice(2)

const body: StepBody = async ({ runId, stepKey, attempt, idempotencyKey }, input) => {
  const mark = randomUUID()
  const lease = { run_id: runId, step_key: stepKey, attempt, idempotency_key: idempotencyKey, input }
  note(folder, mark, { lease, pools: [DEFAULT_POOL], beganMs: Date.now(), costUsd: 0, accepted: false })
  await setTimeout(randomInt(10) === 0 ? randomInt(800) : randomInt(20))
  if (randomInt(12) === 0) {
    const error = { class: randomInt(4) === 0 ? 'fatal' : 'retryable', message: mark } as const
    note(folder, mark, { result: { lease_id: '', type: 'fail', error } })
    throw new StepFailure(error.message, error)
  }
  const output = { mark, n: randomInt(10), items: Array.from({ length: randomInt(4) }, () => randomInt(10)) }
  note(folder, mark, { result: { lease_id: '', type: 'complete', output } })
  return output
}

/** Notes each result that the engine acknowledges. */
async function fetchAndNote(url: string, init: RequestInit): Promise<Response> {
  const response = await fetch(url, init)
  if (!url.endsWith('/steps/report') || !response.ok) return response
  const { items }: ReportRequest = JSON.parse(String(init.body))
  const { answers } = (await response.clone().json()) as ReportReply
  for (const [index, item] of items.entries()) {
    const mark = item.type === 'fail' ? item.error.message : 'output' in item && (item.output as { mark: string }).mark
    if (mark && !('error' in (answers[index] ?? { error: 'no answer' }))) note(folder, mark, { accepted: true })
  }
  return response
}

const workflows = [...generateDefinitions(Number(seed))].map(([id, definition]) => asWorkflow(id, definition, body))
const worker = new Worker(new Client({ fetch: fetchAndNote }), { concurrency: 32, leaseMs: 2_000, onError: () => {} })
const serving = worker.register(...workflows).serve()
await worker.ready()
console.log('serving')
await serving
