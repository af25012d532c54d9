// node bin/launch.js examples/service-agent/demo.ts ["Is search up?"]
import { createAgent, forkWithSignOff } from './agent.ts'
import { offlineModel } from './offline-model.ts'

const question = process.argv[2] ?? 'Is billing working?'
const agent = createAgent(offlineModel)
const fork = forkWithSignOff(agent)

console.log(`Question: ${question}`)
for (const [name, branch] of Object.entries({ Agent: agent, Fork: fork })) {
  console.log(`\n${name}: ${await branch.run({ question })}`)
  const path = branch.toChain()?.executions.map(({ nodeId }) => nodeId)
  console.log(`  by way of ${path?.join(' > ')}`)
}
console.log(`\n${fork.toGraph().toMermaid()}`)
