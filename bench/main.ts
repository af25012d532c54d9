import { compare } from './compare.ts'
import { scoped } from './harness/scope.ts'
import { preparePeers } from './peers/prepare.ts'
import { readPlan } from './plan.ts'
import { MACHINE, type Report, toMarkdown } from './report.ts'
import { measureCosts } from './stepward/cost.ts'
import { PROBES } from './stepward/probes.ts'
import { comparedTargets } from './targets.ts'

const plan = readPlan()
await preparePeers(plan.systems)

const comparison = await compare(plan)
if (plan.cost) console.error('Counting what is billed')
const costs = plan.cost ? await measureCosts(plan.quick) : {}
const targets = comparedTargets(comparison, costs)
for (const name of plan.probes) {
  console.error(`Measuring ${name}`)
  targets.push(...(await scoped((scope) => PROBES[name](scope, plan))))
}

const report: Report = {
  machine: MACHINE,
  quick: plan.quick,
  comparison,
  costs,
  targets: targets.filter(({ value }) => !Number.isNaN(value)),
  unmeasured: targets.filter(({ value }) => Number.isNaN(value)).map(({ name }) => name),
}
console.log(plan.json ? JSON.stringify(report, null, 2) : toMarkdown(report))
