// Touches every part of the entry that depends on its host: ids, timers, clocks, streams and the LRU.
import { fromAiSdk } from 'stepward/agent'
import { createAgent, forkWithSignOff } from '../../examples/service-agent/agent.ts'
import { offlineModel } from '../../examples/service-agent/offline-model.ts'
import { ask, codeOf, inNode, never } from './support.ts'

const agent = createAgent(offlineModel)

async function doStream() {
  const start = (controller) => {
    controller.enqueue({ type: 'text-delta', delta: 'streamed' })
    controller.enqueue({ type: 'finish', finishReason: 'stop', usage: {} })
    controller.close()
  }
  return { stream: new ReadableStream({ start }) }
}

async function exercise() {
  return [
    await forkWithSignOff(agent).run({ question: 'Is search up?' }),
    await inNode({ cache: { ttlMs: 60_000 } }, ({ cache }) => cache.set('k', 'cached') ?? cache.get('k')),
    await codeOf(agent.run(never, { timeoutMs: 1 })),
    await inNode({ model: { provider: fromAiSdk({ provider: 'local', modelId: 'm', doStream }) } }, (context) =>
      ask(context),
    ),
  ]
}

export default { fetch: async () => Response.json(await exercise()) }
