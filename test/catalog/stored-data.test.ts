import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { FIXTURES, unpack } from '../stored-data/archive.ts'
import { startTestEngine } from '../support/engine.ts'
import { makeTempDir, removeDir } from '../support/files.ts'

test('the runs that 0.1.0 listed are listed and erased, before and after the sweep copies them', async () => {
  const dataDir = makeTempDir()
  const { runs } = unpack(join(FIXTURES, '0.1.0.tar.br'), dataDir)
  const { api, miniflare, logs, stop } = await startTestEngine({ dataDir })
  onTestFinished(() => stop().then(() => removeDir(dataDir)))
  const idsOf = (found) => found.map(({ run_id }) => run_id)
  const listed = async (query = '') => idsOf((await api.get(`/runs?limit=100&${query}`)).runs)
  const catalogs = await miniflare.getDurableObjectNamespace('Catalog')
  const callOldName = async (method, argument) =>
    JSON.parse(await catalogs.get(catalogs.idFromName('0/0')).call(JSON.stringify({ format: 1, method, argument })))
      .value

  const before = await listed()
  // One run has a child.
  expect(before).toHaveLength(Object.keys(runs).length + 1)
  expect(before).toEqual(expect.arrayContaining(Object.values(runs).map(({ runId }) => runId)))
  const [failed] = (await callOldName('search', { project: 'default', user_id: 'failed', limit: 5 })).rows
  expect(await api.delete('/subjects/failed')).toMatchObject({ erased: 1 })
  const left = before.filter((id) => id !== runs.failed.runId)
  expect(await listed()).toEqual(left)

  expect(await callOldName('errands', {})).toMatchObject({ hasOldRows: true })
  await api.post('/sweep', {})
  expect(await callOldName('errands', {})).toMatchObject({ hasOldRows: false, overdue: [], sealed: false })
  expect(await callOldName('file', { run: failed.run, revision: 1, dueAt: null, exact: true })).toEqual({})
  expect(await listed()).toEqual(left)
  const { rows } = await callOldName('search', { project: 'default', limit: 100 })
  expect(idsOf(rows.map(({ run }) => run))).toEqual(left)
  expect(await listed(`root_run_id=${runs.parent.runId}`)).toHaveLength(2)
  expect(await listed('user_id=succeeded&status=succeeded')).toEqual([runs.succeeded.runId])

  await api.put('/projects/default', { retention_ms: 1 })
  await api.post('/sweep', {})
  expect(await listed()).not.toContain(runs.succeeded.runId)
  expect(await listed()).toContain(runs.paused.runId)
  expect(logs).toEqual([])
})
