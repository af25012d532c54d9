// How long a chunk takes from body to reader, the rows that a stream writes, and what many readers cost a run.
import { setTimeout as pause } from 'node:timers/promises'
import { type StepContext, Worker, type Workflow, workflow } from 'stepward'
import { type Cell, table } from '../harness/markdown.ts'
import { type Scope, scoped } from '../harness/scope.ts'
import { median, range } from '../harness/timing.ts'
import { MACHINE } from '../report.ts'
import { type Deployment, startEngine } from '../stepward/deployment.ts'
import { byUnit, meter } from '../stepward/meter.ts'

const STREAM_SECONDS = 5
const CHUNK_EVERY_MS = 20
const CHAIN_STEPS = 500
const CROWD = 1_000

async function speak(ctx: StepContext, seconds: unknown): Promise<void> {
  for (const until = performance.now() + Number(seconds) * 1_000; performance.now() < until; ) {
    ctx.stream.write({ type: 'text-delta', delta: 'a word ', at: performance.now() })
    await pause(CHUNK_EVERY_MS)
  }
}

/** Each run waits for `go`, so that its readers are there first. */
const gated = (id: string) => workflow({ id }).waitFor('go', { event: 'go', key: 'bench', timeoutMs: 600_000 })
const voice = workflow({ id: 'voice' }).step('speak', speak)
const voices = gated('voices').foreach('each', { over: 'input', concurrency: 100 }, (item) =>
  item.step('speak', speak, { input: '${item}' }),
)
const children = gated('children').foreach('each', { over: 'input', concurrency: 100 }, (item) =>
  item.subworkflow('child', { definition: voice, input: '${item}' }),
)
const chain = gated('chain').loop('steps', { maxIterations: CHAIN_STEPS }, (round) => round.step('step', () => 1))

const CASES = [
  { name: 'one body', flow: voices, bodies: 1, workers: 1, readers: 0 },
  { name: '50 bodies in one worker', flow: voices, bodies: 50, workers: 1, readers: 0 },
  { name: '10 bodies in 10 workers', flow: voices, bodies: 10, workers: 10, readers: 0 },
  { name: 'one body in a child run', flow: children, bodies: 1, workers: 1, readers: 0 },
  { name: `one body, ${CROWD} more readers`, flow: voices, bodies: 1, workers: 1, readers: CROWD },
]

async function serve(scope: Scope, { client }: Deployment, workers: number, concurrency: number): Promise<void> {
  for (const _ of range(workers)) {
    const worker = new Worker(client, { concurrency }).register(voices, children, chain)
    void worker.serve()
    scope.defer(() => worker.stop())
    await worker.ready()
  }
}

async function startGated(scope: Scope, { client, url }: Deployment, flow: Workflow, input: unknown, readers: number) {
  const { run_id } = await client.runs.start({ definitionId: flow.id, input })
  const { token } = await client.runs.createToken(run_id, { allow: ['stream'] })
  const address = `${url}/v1/api/runs/${run_id}/stream?token=${token}`
  if (readers > 0) await scope.node(new URL('crowd.ts', import.meta.url), address, String(readers))
  await pause(readers)
  return { run_id, go: () => client.runs.signal(run_id, { event: 'go' }) }
}

function measure({ flow, bodies, workers, readers }: (typeof CASES)[number], metered: boolean): Promise<Cell[]> {
  return scoped(async (scope) => {
    const engine = await startEngine(scope, { metered })
    await serve(scope, engine, workers, bodies / workers)
    const delaysOf = async (seconds: number, crowd: number): Promise<number[]> => {
      const { run_id, go } = await startGated(scope, engine, flow, Array(bodies).fill(seconds), crowd)
      const delays: number[] = []
      void go()
      for await (const { chunk } of engine.client.runs.stream(run_id))
        delays.push(performance.now() - (chunk as { at: number }).at)
      return delays.sort((a, b) => a - b)
    }
    await delaysOf(1, 0)
    if (metered) {
      // The difference leaves out what the run costs anyway.
      const rowsOf = async (seconds: number) => byUnit(await meter(engine.url, () => delaysOf(seconds, 0))).rowsWritten
      return [((await rowsOf(1 + STREAM_SECONDS)) - (await rowsOf(1))) / STREAM_SECONDS]
    }
    const delays = await delaysOf(STREAM_SECONDS, readers)
    return [median(delays), delays[Math.floor(delays.length * 0.99)], delays.at(-1)]
  })
}

const rows: Cell[][] = []
for (const each of CASES)
  rows.push([each.name, ...(await measure(each, false)), ...(each.readers ? [''] : await measure(each, true))])
console.log(
  `${MACHINE}\n\n${table('From body to reader', ['Stream', 'Median ms', 'p99 ms', 'Worst ms', 'Rows a second'], rows)}`,
)

await scoped(async (scope) => {
  const engine = await startEngine(scope)
  await serve(scope, engine, 1, 1)
  const msPerStep = async (readers: number): Promise<number> => {
    const { run_id, go } = await startGated(scope, engine, chain, null, readers)
    // By the run's own clock, which leaves out the time that the readers take to hear of its end.
    await go()
    const { ended_at = '' } = await engine.client.runs.wait(run_id)
    const { steps } = await engine.client.runs.get(run_id, { limit: 1 })
    return (Date.parse(ended_at) - Date.parse(steps[0]?.ended_at ?? '')) / CHAIN_STEPS
  }
  await msPerStep(0)
  const times = [
    [0, await msPerStep(0)],
    [CROWD, await msPerStep(CROWD)],
  ]
  console.log(table(`A run of ${CHAIN_STEPS} steps`, ['Readers', 'ms a step'], times))
})
