import { Client, Worker, workflow } from '../../src/sdk/index.ts'
import { inProcess } from '../../src/server/embedded/in-process.ts'
import { engineWith } from '../embedded/engine.ts'
import { engineWithHost } from '../push/engine.ts'

export const agent = (body, options = {}, own = {}) =>
  workflow({ id: 'flow', ...own })
    .agent('chat', body, options)
    .output('${steps.chat.output}')

export const never = () => new Promise(() => {})

function withHelpers(engine) {
  return {
    ...engine,
    /** Starts `flow`, lets that much time pass, and gives the run. */
    async runFor(ms, input = undefined) {
      const id = await engine.start('flow', input)
      await engine.advance(ms)
      return engine.run(id)
    },
    /** By step key, how its newest attempt stands. */
    statusOfSteps: async (id) =>
      Object.fromEntries((await engine.allPages(`/runs/${id}`, 'attempts')).map((a) => [a.step_key, a.status])),
  }
}

export async function inWorker(workflows) {
  const engine = engineWith(workflows)
  return withHelpers({ ...engine, crash: async (next = workflows) => engine.deploy(next) })
}

export async function polled(workflows, concurrency = 1) {
  const engine = engineWith([])
  let life = { alive: true, requests: [] }
  async function serve(served) {
    const own = life
    const { fetch, ...options } = inProcess(engine.world.platform)
    const send = (url, init) => {
      own.requests.push(url.split('/').at(-1))
      return own.alive ? fetch(url, init) : never()
    }
    const runtime = {
      ...options.runtime,
      setTimer: (fire, ms) => options.runtime.setTimer(() => own.alive && fire(), ms),
    }
    const onStepFailure = (failed) => engine.failures.push(failed)
    const worker = new Worker(new Client({ ...options, runtime, fetch: send }), { concurrency, onStepFailure })
    void worker.register(...served).serve()
    for (const ready = engine.watch(worker.ready()); !ready.done; ) await engine.get('/definitions')
  }
  await serve(workflows)
  return withHelpers({
    ...engine,
    requests: () => life.requests,
    crash(next = workflows) {
      life.alive = false
      life = { alive: true, requests: [] }
      return serve(next)
    },
  })
}

export async function pushed(workflows) {
  const engine = engineWithHost()
  await engine.push(workflows, { maxDurationMs: 900_000 })
  function crash(next = workflows) {
    engine.host.kill()
    engine.host.deploy(next, { maxDurationMs: 900_000 })
  }
  return withHelpers({ ...engine, failures: engine.host.failures, requests: () => engine.host.calls, crash })
}

export const PLACES = [
  { place: "the engine's Worker", open: inWorker },
  { place: 'a polling worker', open: polled },
  { place: 'an endpoint', open: pushed },
]
