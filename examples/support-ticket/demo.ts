// `npm start`: an engine, a worker and one bug ticket, from classification to a sent reply.
import { randomUUID } from 'node:crypto'
import { parseArgs } from 'node:util'
import { Client, type JournalEvent, type StepError, Worker } from 'stepward'
import { DEFAULT_PORT, rememberLocalEngine } from '../../src/cli/connection.ts'
import { adminKeyFor } from '../../src/local/data-dir.ts'
import { startEngine } from '../../src/local/engine.ts'
import { supportTicket } from './workflow.ts'

const { values } = parseArgs({
  options: { port: { type: 'string' }, data: { type: 'string', default: '.stepward/demo' } },
})
const dataDir = values.data
const key = adminKeyFor(dataDir)
const listen = (port: number) => startEngine({ port, dataDir, adminKey: key })
const { url } = await (values.port ? listen(Number(values.port)) : listen(DEFAULT_PORT).catch(() => listen(0)))
rememberLocalEngine({ port: Number(new URL(url).port), dataDir })
console.log(`Stepward is listening on ${url}, with its data in ${dataDir}\n`)

const client = new Client({ url, key })
// The journal, which is printed below, shows the failure that the example plans.
const serving = new Worker(client, { onStepFailure() {} }).register(supportTicket).serve()

/** All that an outside system needs is one POST. It knows the ticket, and nothing of the run. */
async function approve(ticket: string): Promise<void> {
  const response = await fetch(`${url}/v1/api/events`, {
    method: 'POST',
    headers: { authorization: `Bearer ${key}`, 'content-type': 'application/json' },
    body: JSON.stringify({ event: 'approved', key: ticket, payload: { by: 'on-call' } }),
  })
  if (!response.ok) throw new Error(`the approval was refused: ${await response.text()}`)
}

function describe({ kind, payload }: JournalEvent): string | undefined {
  if (kind === 'step_finished') return `done     ${JSON.stringify(payload.output)}`
  if (kind === 'step_failed') return `failed   ${(payload.error as StepError).message}`
  if (kind === 'step_skipped') return 'skipped'
  if (kind === 'run_waiting' && payload.step_key === 'approval') return 'waiting  posting it now, as a webhook would'
  return undefined
}

const ticket = `T-${randomUUID().slice(0, 8)}`
const text = 'The app crashes when I export.'
const { run_id } = await client.runs.start(supportTicket, { ticket, text })
console.log(`Ticket ${ticket}: "${text}"`)

for await (const entry of client.runs.watch(run_id)) {
  const line = describe(entry)
  if (line) console.log(`  ${String(entry.payload.step_key).padEnd(10)}${line}`)
  if (line?.startsWith('waiting')) await approve(ticket)
}

const run = await client.runs.wait(run_id)
console.log(`Run ${run_id} ${run.status}. Its scripted model call would have cost $${run.cost_usd}.\n`)
// A key from the environment may guard more than this engine, so it is never printed.
console.log(`Dashboard: ${url}/${process.env.STEPWARD_ADMIN_KEY ? '' : `#key=${key}`}`)
console.log('Still serving. Press Ctrl-C to stop.')
await serving
