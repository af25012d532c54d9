import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'
import { DBOS } from '@dbos-inc/dbos-sdk'
import { listen } from '../harness/ports.ts'
import { range } from '../harness/timing.ts'
import { type AppRoutes, answer } from '../systems/app-routes.ts'

const addOne = (value: number): Promise<number> => DBOS.runStep(async () => value + 1, { name: 'addOne' })

async function chain({ steps, seed }: { steps: number; seed: number }): Promise<number> {
  let value = seed
  for (const _ of range(steps)) value = await addOne(value)
  return value
}

const fanOut = ({ width }: { width: number }): Promise<number[]> => Promise.all(range(width).map(addOne))

const durableChain = DBOS.registerWorkflow(chain, { name: 'chain' })
const durableFanOut = DBOS.registerWorkflow(fanOut, { name: 'fanOut' })
const waiter = DBOS.registerWorkflow(() => DBOS.recv('go', 3_600), { name: 'waiter' })

/** The handle of a start gives the result at once; asking by id would poll. */
const results = new Map<string, Promise<unknown>>()

const routes: AppRoutes = {
  // DBOS refuses a workflow that is called as a method.
  chain: (request) => durableChain(request),
  fanOut: (request) => durableFanOut(request),
  async startWaiter() {
    const handle = await DBOS.startWorkflow(waiter)()
    results.set(handle.workflowID, handle.getResult())
    return handle.workflowID
  },
  result: async ({ id }) => results.get(id),
  send: ({ id, payload }) => DBOS.send(id, payload, 'go'),
}

DBOS.setConfig({ name: 'bench', systemDatabaseUrl: process.argv[2], runAdminServer: false, logLevel: 'error' })
await DBOS.launch()
const server = createServer(async (request, response) => {
  await answer(routes, request.url ?? '', await json(request)).then(
    (body) => response.end(body),
    (error) => response.writeHead(500).end(String(error)),
  )
})
console.log('ready', await listen(server))
