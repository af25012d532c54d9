import { expect, test } from 'vitest'
import { workflow } from '../../src/sdk/index.ts'
import { RUNS_EXAMINED } from '../../src/server/definitions/stranded.ts'
import { DeployedCode } from '../../src/server/embedded/deployed-code.ts'
import { refusal } from '../runs/driver.ts'
import { engineWith } from './engine.ts'

const MINUTE = 60_000
const body = () => 1
const waiting = (id = 'order') =>
  workflow({ id })
    .step('quote', body)
    .sleep('pause', { ms: 10 * MINUTE })
const order = (options = {}) => waiting().step('charge', body, options)
const changed = { input: { total: 5 } }
const label = (step) => workflow({ id: 'label' }).step(step, body)
const parent = (child, options = {}) => waiting().subworkflow('ship', { definition: child, ...options })

const codeOf = (workflows, options = {}) => new DeployedCode({ workflows, ...options }).describe()

async function withLiveRun(workflows) {
  const engine = engineWith(workflows)
  const { run_id } = await engine.post('/runs', { definition_id: 'order' })
  await engine.advance(MINUTE)
  const check = async (next, options) => (await engine.post('/release/check', codeOf(next, options))).stranded
  return { engine, run_id, check }
}

// Each verdict is held against what a deploy of that code really does to the run.
test.each([
  ['the same code', [order()], [order()]],
  ['an added step', [order()], [order().step('thank', body)]],
  ['a removed step that the run is past', [order()], [workflow({ id: 'order' }).step('charge', body)]],
  ['a removed step', [order()], [waiting()], 'charge', /lacks charge.*`workflows`.*acceptsOlderInput/],
  ['a changed input', [order()], [order(changed)], 'charge', /another input/],
  ['a step that became at_most_once', [order()], [order({ effect: 'at_most_once' })], 'charge', /at_most_once/],
  ['a step that became remote', [order()], [waiting().remote('charge', { pool: 'bank' })], 'charge', /lacks charge/],
  ['a changed input that is accepted', [order()], [order({ ...changed, acceptsOlderInput: true })]],
  ['the old workflow beside the new', [order()], [order(), waiting()]],
  ['a removed workflow', [order()], [label('print')], 'charge', /has no workflow order/],
  ['a changed child that is still to start', [parent(label('a'))], [parent(label('b'))], 'ship', /children.*label/],
  ['a removed child that is still to start', [parent(label('a'))], [waiting()], 'ship', /children.*label/],
  ['a changed child beside the old one', [parent(label('a'))], [label('a'), parent(label('b'))]],
  [
    'a changed child that is taken at its latest',
    [parent(label('a'), { version: 'latest' })],
    [parent(label('b'), { version: 'latest' })],
  ],
])('%s', async (_, deployed, next, step = undefined, advice = undefined) => {
  const { engine, run_id, check } = await withLiveRun(deployed)
  const runs = { version: 1, step_ids: [step], run_ids: [run_id], has_more: false }
  expect(await check(next)).toEqual(
    step ? [{ definition_id: 'order', runs: { ...runs, message: expect.stringMatching(advice) } }] : [],
  )
  engine.deploy(next)
  await engine.get('/release')
  await engine.advance(20 * MINUTE)
  expect((await engine.run(run_id)).status).toBe(step ? 'running' : 'succeeded')
  if (!step) return
  engine.deploy(deployed)
  await engine.get('/release')
  await engine.advance(MINUTE)
  expect((await engine.run(run_id)).status).toBe('succeeded')
})

test('going back to older code strands the runs of the newer', async () => {
  const { engine, check } = await withLiveRun([order()])
  engine.deploy([order().step('thank', body)])
  const { run_id } = await engine.post('/runs', { definition_id: 'order' })
  await engine.advance(MINUTE)
  const runs = { version: 2, run_ids: [run_id], message: expect.stringContaining('an older version') }
  expect(await check([order()])).toMatchObject([{ runs }])
})

test('a compensation counts although its step is past', async () => {
  const undone = workflow({ id: 'order' })
    .step('quote', body)
    .compensate('void', body)
    .sleep('pause', { ms: 10 * MINUTE })
  const { check } = await withLiveRun([undone])
  expect(await check([waiting()])).toMatchObject([{ runs: { step_ids: ['void'] } }])
})

test("other pools' steps and other workers' definitions do not count", async () => {
  const { engine, check } = await withLiveRun([waiting().remote('render', { pool: 'gpu' })])
  await engine.post('/definitions', label('print').document())
  await engine.post('/runs', { definition_id: 'label' })
  await engine.advance(MINUTE)
  expect(await check([waiting()])).toEqual([])
  expect(await check([waiting()], { pools: ['default', 'gpu'] })).toMatchObject([{ runs: { step_ids: ['render'] } }])
})

test('moving to another project leaves the runs behind', async () => {
  const { run_id, check } = await withLiveRun([order()])
  expect(await check([order()], { project: 'shop' })).toMatchObject([{ runs: { run_ids: [run_id] } }])
})

test('a version number that holds another body is refused', async () => {
  const { engine } = await withLiveRun([order()])
  const code = codeOf([workflow({ id: 'order', version: 1 }).step('other', body)])
  expect(await refusal(engine.post('/release/check', code))).toMatchObject({ error: 'version_taken' })
})

test('the deployed code is described in the form that is checked, and a check writes nothing', async () => {
  const { engine, check } = await withLiveRun([order()])
  expect(await engine.get('/release/code')).toEqual(codeOf([order()]))
  expect((await engine.costOf(() => check([waiting(), label('new')]))).rowsWritten).toBe(0)
})

test('an old run is found behind more newer ones than one search gives', async () => {
  const many = workflow({ id: 'many' }).sleep('pause', { ms: 10 * MINUTE })
  const { engine, run_id, check } = await withLiveRun([order(), many])
  const runs = Array(100).fill({ definition_id: 'many' })
  for (let started = 0; started < RUNS_EXAMINED; started += runs.length) await engine.post('/runs/batch', { runs })
  await engine.advance(MINUTE)
  expect(await check([many])).toMatchObject([{ runs: { run_ids: [run_id] } }])
})
