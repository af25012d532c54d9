// Prints the figures in docs/dashboard.md: `node bin/launch.js test/dashboard/measure.ts`.
import { crawler, startToWait } from './agents.ts'
import { node, setStage } from './browser.ts'
import { wide } from './nested.ts'
import { echo, largeValue, manyItems, manyNodes, TEN_THOUSAND } from './workflows.ts'

const ROUNDS = 5
const median = (values: number[]) => Math.round(values.toSorted((a, b) => a - b)[values.length >> 1])

const stage = await setStage()
const { client } = stage
await stage.serve(manyItems, echo, crawler)
await client.definitions.put(manyNodes)
await client.definitions.put(wide)

async function timed(action) {
  const began = performance.now()
  await action()
  return performance.now() - began
}

/** A page that notes each time its main thread is held for over 50 ms. */
async function watchedPage() {
  const page = await stage.open('schedules')
  await page.evaluate(() => {
    globalThis.stalls = [0]
    new PerformanceObserver((list) => stalls.push(...list.getEntries().map(({ duration }) => duration))).observe({
      type: 'longtask',
    })
  })
  return page
}

const visit = (page, runId) => page.evaluate((id) => location.assign(`#/runs/${id}`), runId)
const longestStall = (page) => page.evaluate(() => Math.max(...stalls))

async function measure(name, runId, nodeId) {
  const rounds = []
  for (let round = 0; round < ROUNDS; round++) {
    const page = await watchedPage()
    const drawn = await timed(() =>
      visit(page, runId).then(() => page.waitForFunction(() => document.querySelector('.graph'))),
    )
    const rest = await timed(() => page.waitForFunction(() => document.querySelector('[aria-busy="false"] + div pre')))
    const step = await timed(async () => {
      await node(page, nodeId).dispatchEvent('click')
      await page.waitForFunction(() => document.querySelector('.sheet:not(:has(.loading)) summary'))
    })
    rounds.push({ drawn, complete: drawn + rest, step, stall: await longestStall(page) })
    await stage.closePages()
  }
  console.log(
    name,
    Object.fromEntries(Object.keys(rounds[0]).map((key) => [key, median(rounds.map((each) => each[key]))])),
  )
}

const page = await watchedPage()
let requests = 0
page.on('request', () => requests++)
const items = await client.runs.start(manyItems, TEN_THOUSAND)
const watchedMs = await timed(() => visit(page, items.run_id).then(() => client.runs.wait(items.run_id)))
await page.getByText('10,000/10,000').waitFor()
console.log('10,000 items, watched live', { ms: Math.round(watchedMs), requests, stall: await longestStall(page) })
await stage.closePages()

await measure('10,000 items', items.run_id, 'row')
const nested = await client.runs.startAndWait({ definitionId: wide.id, input: TEN_THOUSAND })
await measure('10,000 items of three steps', nested.run_id, 'check')
await measure('10,000 steps from code', await startToWait(client, crawler, 10_000), 'crawl')
await measure(
  '1,000 nodes',
  (await client.runs.startAndWait({ definitionId: manyNodes.id, input: {} })).run_id,
  'nap_500',
)
await measure('4 MiB values', (await client.runs.startAndWait(echo, largeValue())).run_id, 'echo')
await stage.stop()
