// The runtime's overhead for each node visit, beside LangGraph.js. Exits with 1 if a target is missed.
import assert from 'node:assert/strict'
import { createRequire } from 'node:module'
import { cpus } from 'node:os'
import { langGraph, NODES, stepward, type Walk } from './graphs.ts'

const LONGEST = 100_000
const SIZES = [100, 1_000, 10_000, LONGEST]
const SAMPLES = 5
const SAMPLE_MS = 200
/** No further sample is begun once one runtime has had this long at one size. */
const CELL_MS = 10_000
const LEAST_LEAD = 10
const MOST_GROWTH = 1.5

// Under these variables LangChain would send every visit to a tracing service.
for (const name of Object.keys(process.env)) if (/^LANG(CHAIN|SMITH)_/.test(name)) delete process.env[name]

/** Microseconds for each visit, over as many whole runs as fill a sample. */
async function sample(walk: Walk, visits: number): Promise<number> {
  const startedAt = performance.now()
  let runs = 0
  do {
    assert.equal(await walk(visits), visits)
    runs++
  } while (performance.now() - startedAt < SAMPLE_MS)
  return ((performance.now() - startedAt) * 1_000) / (runs * visits)
}

async function median(walk: Walk, visits: number): Promise<number> {
  const endAt = performance.now() + CELL_MS
  const samples: number[] = []
  while (samples.length < SAMPLES && performance.now() < endAt) samples.push(await sample(walk, visits))
  return samples.sort((a, b) => a - b)[(samples.length - 1) >> 1] ?? Number.NaN
}

const walks = [stepward(LONGEST), stepward(LONGEST, { observe() {} }), langGraph(LONGEST)]
for (const walk of walks) await median(walk, 200)

const { version } = createRequire(import.meta.url)('@langchain/langgraph/package.json')
console.log(
  `Microseconds per visit in a ring of ${NODES} nodes. Node ${process.version}, ${cpus().length} × ${cpus()[0]?.model}\n`,
)
console.log(
  `| Visits in one run | Stepward | With an observer | LangGraph.js ${version} | Lead |\n|---|---|---|---|---|`,
)
const rows: { ours: number; lead: number }[] = []
for (const visits of SIZES) {
  const figures: number[] = []
  for (const walk of walks) figures.push(await median(walk, visits))
  const [ours = Number.NaN, , theirs = Number.NaN] = figures
  rows.push({ ours, lead: theirs / ours })
  const cells = [
    visits.toLocaleString('en'),
    ...figures.map((figure) => figure.toFixed(2)),
    `${Math.round(theirs / ours)}×`,
  ]
  console.log(`| ${cells.join(' | ')} |`)
}

const lead = Math.min(...rows.map((row) => row.lead))
const growth = Math.max(...rows.map((row) => row.ours)) / (rows[0]?.ours ?? Number.NaN)
console.log(`\nSmallest lead: ${Math.round(lead)}× (target: at least ${LEAST_LEAD}×)`)
console.log(`Slowest size against the shortest: ${growth.toFixed(2)}× (target: at most ${MOST_GROWTH}×)`)
if (!(lead >= LEAST_LEAD && growth <= MOST_GROWTH)) process.exitCode = 1
