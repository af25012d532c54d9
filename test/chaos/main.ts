import { randomInt } from 'node:crypto'
import { parseArgs } from 'node:util'
import { Coverage } from '../simulation/coverage.ts'
import { wholeNumber } from '../simulation/options.ts'
import { runChaos } from './chaos.ts'
import { PLACES } from './places.ts'

const { values } = parseArgs({
  options: {
    place: { type: 'string', default: 'embedded' },
    runs: { type: 'string', default: '2000' },
    kills: { type: 'string', default: '60' },
    seed: { type: 'string', default: String(randomInt(1_000_000)) },
  },
})
if (!Object.hasOwn(PLACES, values.place)) throw new Error(`--place must be one of ${Object.keys(PLACES).join(', ')}`)
const plan = {
  place: values.place as keyof typeof PLACES,
  runs: wholeNumber(values, 'runs'),
  kills: wholeNumber(values, 'kills'),
  seed: wholeNumber(values, 'seed'),
}

// The processes that it started end when it exits, which a signal alone would skip.
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(1))

console.log(`Seed ${plan.seed}`)
const startedMs = performance.now()
const { history, kills, chains } = await runChaos({ ...plan, progress: console.log })
const { executions } = history.ledger
const coverage = new Coverage()
coverage.add({ history, struck: new Map(), profile: 'zero', situations: [] })
console.log(coverage.describe())
console.log(
  `Every promise held: ${history.records.size} runs with their children, ${executions.length} bodies begun,`,
  `${chains.ended} runs of chains (${chains.repeatedCalls} calls made again, ${chains.failed} stopped by at_most_once),`,
  `kills ${JSON.stringify(kills)},`,
  `in ${Math.round((performance.now() - startedMs) / 1_000)} s`,
)
