import { randomUUID } from 'node:crypto'
import { Client, type ClientOptions, Worker, type WorkerOptions, type Workflow, workflow } from 'stepward'
import { afterAll, beforeAll, onTestFinished, vi } from 'vitest'
import { startTestEngine, type TestEngine } from '../support/engine.ts'

/** One engine for the file. Each client gets a project of its own, and `calls` lists what it has sent. */
export function useEngine() {
  let engine: TestEngine
  beforeAll(async () => {
    engine = await startTestEngine()
  })
  afterAll(() => engine.stop())

  return function connect({ fetch: send = fetch, ...options }: ClientOptions = {}) {
    const calls = []
    const project = options.project ?? `p${randomUUID().slice(0, 8)}`
    const recording = (url, init) => {
      calls.push({ path: new URL(url).pathname.replace('/v1/api', ''), body: init.body && JSON.parse(init.body) })
      return send(url, init)
    }
    const client = new Client({ url: engine.url, key: engine.key, project, fetch: recording, ...options })
    const reports = () => calls.filter(({ path }) => path === '/steps/report').map(({ body }) => body)
    return { client, calls, reports, project, engine }
  }
}

/** A worker that serves until the test ends. */
export async function serve(client: Client, workflows: Workflow | Workflow[], options: WorkerOptions = {}) {
  const worker = new Worker(client, options).register(...[workflows].flat())
  const serving = worker.serve()
  onTestFinished(() => worker.stop({ graceMs: 0 }).then(() => serving))
  await worker.ready()
  return worker
}

/** A `fetch` that lets the first matching request reach the engine, and then loses the reply. */
export function losingFirst(matches: (url: string, reply: string) => boolean) {
  let lost = false
  return async (url, init) => {
    const response = await fetch(url, init)
    if (lost || !matches(url, await response.clone().text())) return response
    lost = true
    throw new TypeError('connection reset')
  }
}

export const eventually = <Result>(check: () => Result) => vi.waitFor(check, { timeout: 20_000, interval: 20 })

export const aborted = (signal: AbortSignal) =>
  new Promise<never>((_, reject) => {
    signal.throwIfAborted()
    signal.addEventListener('abort', () => reject(signal.reason))
  })

/** Runs one step to the end of its run. */
export async function runOneStep({ client, reports }, body, options = {}, limits = undefined) {
  const single = workflow({ id: 'single', limits }).step('only', body, options).output('${steps.only.output}')
  const failures = []
  const worker = await serve(client, single, { onStepFailure: (failed) => failures.push(failed) })
  const run = await client.runs.wait((await client.runs.start(single)).run_id)
  await worker.stop()
  const { attempts } = await client.runs.get(run.run_id)
  return { client, run, attempts, failures, items: reports().flatMap(({ items }) => items) }
}
