// A Worker beside the engine's, which makes all that it can while its module loads.
import { env } from 'cloudflare:workers'
import { Client, Worker, workflow } from 'stepward'
import { createAgent, forkWithSignOff } from '../../../examples/service-agent/agent.ts'
import { offlineModel } from '../../../examples/service-agent/offline-model.ts'

const nap = (id) => workflow({ id }).sleep('nap', { ms: 1 })
const [abandoned, overlapped, burst] = ['abandoned', 'overlapped', 'burst'].map(nap)
const double = workflow<number>({ id: 'double' })
  .step('double', (_ctx, n) => n * 2)
  .output('${steps.double.output}')

const connect = (fetch = env.ENGINE) => new Client({ fetch, key: env.KEY })
const client = connect()
const worker = new Worker(client).register(double)
const orphaned = connect()
const fork = forkWithSignOff(createAgent(offlineModel))

const paths = []
const counting = connect({ fetch: (url, init) => paths.push(new URL(url).pathname) && env.ENGINE.fetch(url, init) })

const routes = {
  '/start-and-leave': () => void client.runs.start(abandoned),
  '/start': () => client.runs.startAndWait(abandoned),
  '/overlap': () => client.runs.startAndWait(overlapped),
  '/serve-and-leave': () => void new Worker(orphaned).register(nap('never')).serve(),
  '/start-after-serve': () => orphaned.runs.startAndWait(nap('later')),
  '/fork': () => fork.run({ question: 'Is search up?' }),
  async '/burst'() {
    await Promise.all(Array.from({ length: 20 }, () => counting.runs.start(burst)))
    await counting.runs.start(burst)
    return paths
  },
  async '/serve'() {
    void worker.serve()
    const { output } = await client.runs.startAndWait({ definitionId: 'double', input: 21 })
    await worker.stop()
    return { output, id: worker.id }
  },
}

export default {
  fetch: async (request) => Response.json((await routes[new URL(request.url).pathname]()) ?? null),
}
