// Indexes the Markdown files of a folder: `main.ts [folder]`.
import { resolve } from 'node:path'
import { Client, Worker } from 'stepward'
import { documentPipeline } from './workflow.ts'

const client = new Client()
const worker = new Worker(client).register(documentPipeline)
const serving = worker.serve()

try {
  const { output } = await client.runs.startAndWait(documentPipeline, { folder: resolve(process.argv[2] ?? 'docs') })
  console.log(JSON.stringify(output, null, 2))
} finally {
  await worker.stop()
  await serving
}
