// Times each feature through each interface, on a small and a large input, so that a cost that is not linear shows.
import { Command, Option } from 'commander'
import { scoped } from '../harness/scope.ts'
import { medianOf, time } from '../harness/timing.ts'
import { MACHINE } from '../report.ts'
import { measureBacklog } from './backlog.ts'
import { measureCatalog } from './catalog.ts'
import type { Driver } from './drivers.ts'
import { FEATURES, type Feature } from './features.ts'
import { Sheet } from './sheet.ts'
import { kitSite, type Site, workerdSite } from './sites.ts'
import { measureStartUp } from './start-up.ts'

const names = [...Object.keys(FEATURES), 'backlog', 'catalog', 'start-up']
const {
  only = names,
  quick,
  json,
} = new Command('npm run bench:width --')
  .option('--quick', 'one sample in place of three, and a tenth of the backlog and of the Catalog')
  .addOption(new Option('--only <names...>', 'just these features').choices(names))
  .option('--json', 'print one JSON object in place of the tables')
  .parse()
  .opts<{ only?: string[]; quick?: true; json?: true }>()

const sheet = new Sheet()

async function measure(feature: Feature, site: Site, driver: Driver): Promise<void> {
  const sample = async (size: number): Promise<number> => {
    const timed = await feature.prepare(size, site)
    return time(() => timed(driver))
  }
  await sample(feature.sizes[0])
  const times = []
  for (const size of feature.sizes) times.push(await medianOf(quick ? 1 : 3, () => sample(size)))
  sheet.add(feature, driver.name, times)
}

for (const [name, feature] of Object.entries(FEATURES)) {
  if (!only.includes(name)) continue
  for (const open of [workerdSite, kitSite]) {
    await scoped(async (scope) => {
      const site = await open(scope)
      for (const driver of site.drivers) if (driver.name !== feature.except) await measure(feature, site, driver)
    })
  }
}
if (only.includes('backlog')) await measureBacklog(quick ? 2_000 : 20_000, sheet)
if (only.includes('catalog')) await measureCatalog(quick ? 10_000 : 100_000, sheet)
if (only.includes('start-up')) await measureStartUp(sheet)

console.log(json ? JSON.stringify({ machine: MACHINE, ...sheet }, null, 2) : `${MACHINE}\n\n${sheet.toMarkdown()}`)
