import { randomInt } from 'node:crypto'
import { parseArgs } from 'node:util'
import { Coverage } from '../simulation/coverage.ts'
import { wholeNumber } from '../simulation/options.ts'
import { runChaos } from './chaos.ts'

const { values } = parseArgs({
  options: {
    runs: { type: 'string', default: '2000' },
    kills: { type: 'string', default: '60' },
    seed: { type: 'string', default: String(randomInt(1_000_000)) },
  },
})
const plan = {
  runs: wholeNumber(values, 'runs'),
  kills: wholeNumber(values, 'kills'),
  seed: wholeNumber(values, 'seed'),
}

console.log(`Seed ${plan.seed}`)
const startedMs = performance.now()
const { history, kills } = await runChaos({ ...plan, progress: console.log })
const { executions } = history.ledger
const coverage = new Coverage()
coverage.add({ history, struck: new Map(), profile: 'zero' })
console.log(coverage.describe())
console.log(
  `Every promise held: ${history.records.size} runs with their children, ${executions.length} bodies begun`,
  `(${executions.filter(({ result }) => !result).length} killed midway), ${kills.engine} engines and ${kills.worker} workers killed,`,
  `in ${Math.round((performance.now() - startedMs) / 1_000)} s`,
)
