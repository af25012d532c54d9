// Many readers of one stream, in a process of their own. They drop what they read.
import { get } from 'node:http'
import { inFlight } from '../harness/timing.ts'

const [url = '', count] = process.argv.slice(2)

const open = (): Promise<void> =>
  new Promise((resolve, reject) => {
    get(url, { agent: false }, (response) => {
      if (response.statusCode === 200) resolve(void response.resume())
      else reject(new Error(`a reader was answered ${response.statusCode}`))
    }).on('error', reject)
  })

await inFlight(20, (begun) => begun < Number(count), open)
console.log('ready')
setInterval(() => {}, 60_000)
