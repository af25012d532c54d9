// Researches two topics on a scripted model. The first passes review; on the second the agent never stops spending.
import { Client, Worker } from 'stepward'
import { scriptedModel } from './scripted-model.ts'
import { researchWorkflow } from './workflow.ts'

const client = new Client()
const research = researchWorkflow(scriptedModel)
const worker = new Worker(client).register(research)
const serving = worker.serve()

console.log('The model is scripted. The costs are what its token counts would come to.')
for (const topic of ['tides', 'everything']) {
  const { run_id } = await client.runs.start(research, { topic })
  const run = await client.runs.wait(run_id)
  console.log(`${topic}: ${run.status} at $${run.cost_usd.toFixed(4)}: ${run.error ?? run.output}`)
}

await worker.stop()
await serving
