import { Client, Worker } from 'stepward'

const [module = '', url, key, concurrency] = process.argv.slice(2)
const { WORKFLOWS } = await import(module)
const worker = new Worker(new Client({ url, key }), { concurrency: Number(concurrency) }).register(...WORKFLOWS)
await Promise.all([worker.serve(), worker.ready().then(() => console.log('ready'))])
