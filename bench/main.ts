import { compare } from './compare.ts'
import { scoped } from './harness/scope.ts'
import { preparePeers } from './peers/prepare.ts'
import { readPlan } from './plan.ts'
import { MACHINE, type Report, toMarkdown } from './report.ts'
import { type CostsByPlace, measureCosts } from './stepward/cost.ts'
import { PROBES } from './stepward/probes.ts'
import { comparedTargets } from './targets.ts'

const plan = readPlan()
await preparePeers(plan.systems)

const comparison = await compare(plan)
const costs: CostsByPlace = {}
const targets: Report['targets'] = []
for (const place of plan.places) {
  if (plan.cost) {
    console.error(`${place}: counting what is billed`)
    costs[place] = await measureCosts(place, plan.quick)
  }
  const found = comparedTargets(place, comparison, costs[place] ?? {})
  for (const name of plan.probes) {
    const { places, measure } = PROBES[name]
    if (!places.some((other) => other === place)) continue
    console.error(`${place}: measuring ${name}`)
    found.push(...(await scoped((scope) => measure(scope, { ...plan, place }))))
  }
  targets.push(...found.map((target) => ({ ...target, place })))
}

const report: Report = {
  machine: MACHINE,
  quick: plan.quick,
  comparison,
  costs,
  targets: targets.filter(({ value }) => !Number.isNaN(value)),
  unmeasured: targets.filter(({ value }) => Number.isNaN(value)).map(({ place, name }) => `${place}: ${name}`),
}
console.log(plan.json ? JSON.stringify(report, null, 2) : toMarkdown(report))
