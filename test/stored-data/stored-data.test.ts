import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { expect, onTestFinished, test, vi } from 'vitest'
import { startTestEngine, type TestEngine } from '../support/engine.ts'
import { makeTempDir, removeDir } from '../support/files.ts'
import { apiAt } from '../support/http.ts'
import { FIXTURES, type StoppedRun, unpack } from './archive.ts'

/** Answers every step with its key, for as long as `wanted` holds. */
async function serve({ api }: TestEngine, wanted: () => boolean) {
  const served = []
  while (wanted()) {
    const { leases } = await api.post('/steps/claim', {
      worker_id: 'reader',
      max: 20,
      wait_ms: 300,
      pools: ['default', 'heavy'],
    })
    for (const lease of leases) await api.post(`/steps/${lease.lease_id}/complete`, { output: lease.step_key })
    served.push(...leases)
  }
  return served
}

async function finish({ api }: TestEngine, name: string, { runId, nudges, ends, perishesAt }: StoppedRun) {
  let followed = runId
  for (const [path, body] of nudges) followed = (await api.post(path, body)).run_id ?? followed
  const run = await api.get(`/runs/${followed}/result?wait_ms=45000`)
  expect.soft(run.status, name).not.toBe('running')
  if (!(Date.parse(perishesAt ?? '') < Date.now())) expect.soft(run, name).toMatchObject(ends)
  const { events } = await api.get(`/runs/${followed}/events?limit=1000`)
  expect
    .soft(
      events.map(({ seq }: { seq: number }) => seq),
      name,
    )
    .toEqual([...events.keys()])
  expect.soft((await api.get(`/runs/${followed}/trace`)).spans.length, name).toBeGreaterThan(1)
}

test.each(readdirSync(FIXTURES))('opens %s, and finishes and counts every run in it', async (fixture) => {
  const dataDir = makeTempDir()
  const { runs, reads, scopedKey } = unpack(join(FIXTURES, fixture), dataDir)
  const engine = await startTestEngine({ dataDir })
  onTestFinished(() => engine.stop().then(() => removeDir(dataDir)))

  for (const [path, answer] of Object.entries(reads)) {
    expect(await apiAt(engine.url, scopedKey).get(path)).toMatchObject(answer)
  }
  let finished = false
  const finishing = Promise.all(Object.entries(runs).map(([name, run]) => finish(engine, name, run))).finally(() => {
    finished = true
  })
  const [served] = await Promise.all([serve(engine, () => !finished), finishing])

  const leasesOf = (name: string) => served.filter((lease) => lease.run_id === runs[name]?.runId)
  expect(leasesOf('leased')).toMatchObject([{ attempt: 0, checkpoint: { page: 3 } }])
  expect(leasesOf('started_once')).toEqual([])

  await engine.api.post('/sweep', {})
  const countsAndList = async () => {
    const [metrics, { runs }] = await Promise.all([engine.api.get('/metrics'), engine.api.get('/runs?limit=1000')])
    const samples = [...metrics.matchAll(/^stepward_runs_(?:ended_total|running)\{.*\} (\d+)$/gm)]
    expect(metrics).not.toMatch(/NaN|null|undefined/)
    expect(samples.reduce((sum, [, count]) => sum + Number(count), 0)).toBe(runs.length)
  }
  await vi.waitFor(countsAndList, { timeout: 20_000 })
  expect(engine.logs).toEqual([])
})
