/** Reads of a project with many runs. Their summaries are stored straight in its Catalog, which is far quicker than running them. */
import assert from 'node:assert/strict'
import { DAY_MS } from '../../src/common/limits.ts'
import { summaryOf } from '../../test/catalog/summaries.ts'
import { startTestEngine, type TestEngine } from '../../test/support/engine.ts'
import { scoped } from '../harness/scope.ts'
import { median, range, time } from '../harness/timing.ts'
import type { Sheet } from './sheet.ts'

const FEW = 1_000
const STORED_AT_ONCE = 1_000
const SAMPLES = 41
const NOW = Date.now()

const READS: Record<string, string> = {
  'the overview of a day': '/overview?',
  'the overview of an hour': `/overview?since=${new Date(NOW - DAY_MS / 24).toISOString()}&`,
  'the overview of 30 days': `/overview?since=${new Date(NOW - 30 * DAY_MS).toISOString()}&`,
  'the metrics': '/metrics?',
}

/** Runs of ten definitions over 20 hours. They take from 10 ms to a minute, some fail, and some are still going. */
function nth(n: number, runs: number) {
  const createdAt = Math.floor(NOW - 60_000 - ((runs - n) / runs) * 20 * 3_600_000)
  const status = n % 11 === 0 ? 'running' : n % 13 === 0 ? 'failed' : 'succeeded'
  return summaryOf(n, {
    project: `of_${runs}`,
    definition: `flow_${Math.floor(n / 7) % 10}`,
    status,
    createdAt,
    endedAt: createdAt + Math.round(10 * 6_000 ** ((n % 97) / 97)),
    fields: {
      cost_usd: 0.001,
      error: status === 'failed' ? `${['no stock', 'declined', 'too late'][n % 3]} ${n}` : undefined,
    },
  })
}

async function fill({ miniflare, api }: TestEngine, runs: number): Promise<void> {
  const catalogs = await miniflare.getDurableObjectNamespace('Catalog')
  const catalog = catalogs.get(catalogs.idFromName(`0/0/of_${runs}`)) as unknown as {
    call(text: string): Promise<string>
  }
  for (let from = 0; from < runs; from += STORED_AT_ONCE) {
    const copied = range(STORED_AT_ONCE).map((n) => nth(from + n, runs))
    await catalog.call(
      JSON.stringify({ format: 1, method: 'store', argument: { copied, handover: { complete: true } } }),
    )
  }
  const { running, succeeded, failed } = (await api.get(`/overview?project=of_${runs}`)).total.runs
  assert.equal(running + succeeded + failed, runs)
}

export function measureCatalog(many: number, sheet: Sheet): Promise<void> {
  return scoped(async (scope) => {
    const engine = await startTestEngine()
    scope.defer(() => engine.stop())
    const sizes: [number, number] = [FEW, many]
    for (const runs of sizes) await fill(engine, runs)
    for (const [title, path] of Object.entries(READS)) {
      const samples = sizes.map((runs) => ({ runs, ms: [] as number[] }))
      // In turns, so that both meet the same load on the machine.
      for (const _ of range(SAMPLES))
        for (const { runs, ms } of samples) ms.push(await time(() => engine.api.get(`${path}project=of_${runs}`)))
      sheet.add(
        { title, unit: 'runs', sizes, flat: true },
        'HTTP',
        samples.map(({ ms }) => median(ms)),
      )
    }
  })
}
