import { expect, test } from 'vitest'
import { workflow } from '../../src/sdk/index.ts'
import { MINUTE, range, SECOND } from '../engine/nodes.ts'
import { refusal } from '../runs/driver.ts'
import { inTurn } from '../runs/engine.ts'
import { down, engineWithHost, silent } from './engine.ts'
import { chain } from './workflows.ts'

const [V1, V2] = [chain(1), chain(2)]

async function idleAt(flow) {
  const engine = engineWithHost()
  await engine.push([flow])
  await engine.advance(MINUTE)
  const startAndRead = async (id = 'chain', fields = {}) => {
    const runId = await engine.start(id, undefined, fields)
    await engine.advance(5 * SECOND)
    return engine.run(runId)
  }
  return { ...engine, startAndRead }
}

test('the first start after a deploy takes its version, also after a rollback, with no polling between', async () => {
  const engine = await idleAt(V1)
  for (const [flow, version] of [
    [V2, 2],
    [V1, 1],
    [V2, 2],
  ]) {
    engine.host.deploy([flow])
    expect((await engine.costOf(() => engine.advance(60 * MINUTE))).requests).toBe(0)
    expect(await engine.startAndRead()).toMatchObject({ definition_version: version, status: 'succeeded' })
    expect((await engine.endpoint()).definitions).toEqual([{ id: 'chain', version }])
  }
})

test('a put makes the version of the code current at once', async () => {
  const engine = await idleAt(V1)
  await engine.push([V2])
  expect((await engine.push([V1])).published).toEqual([{ id: 'chain', version: 1, assigned: false }])
  expect((await engine.get('/definitions/chain')).version).toBe(1)
})

test('a version that is published ahead of its code does not become current, until the endpoint is deleted', async () => {
  const engine = await idleAt(V1)
  await engine.post('/definitions', V2.document())
  expect(await engine.startAndRead()).toMatchObject({ definition_version: 1, status: 'succeeded' })
  await engine.delete('/endpoints/app')
  await engine.post('/definitions', chain(3).document())
  expect((await engine.get('/definitions/chain')).version).toBe(3)
})

test('a workflow that came with a deploy can be started by its id', async () => {
  const engine = await idleAt(V1)
  engine.host.deploy([V1, chain(1, undefined, {}, 'added')])
  expect((await engine.startAndRead('added')).status).toBe('succeeded')
  expect((await refusal(engine.start('missing'))).http).toBe(404)
})

test.each([
  { name: 'a newer version', flow: V2 },
  { name: 'a new workflow', flow: chain(1, undefined, {}, 'added') },
])('a run of $name that a client published waits for the deploy, and is served after it', async ({ flow }) => {
  const engine = await idleAt(V1)
  const { version } = await engine.post('/definitions', flow.document())
  const { run_id } = await engine.startAndRead(flow.id, { version })
  await engine.advance(60 * MINUTE)
  expect(engine.host.stepCalls()).toEqual([])
  expect(engine.host.calls.length).toBeLessThan(30)
  engine.host.deploy([flow])
  await engine.advance(5 * MINUTE)
  expect((await engine.run(run_id)).status).toBe('succeeded')
})

test('a run that wakes after a deploy has it noticed, and is served by the new code', async () => {
  const napping = (last) =>
    workflow({ id: 'chain' })
      .sleep('nap', { ms: MINUTE })
      .step('s', () => last)
      .output('${steps.s.output}')
  const engine = await idleAt(napping('old'))
  const id = await engine.start('chain')
  engine.host.deploy([napping('new').step('more', () => 1)])
  await engine.advance(MINUTE + SECOND)
  expect(await engine.run(id)).toMatchObject({ definition_version: 1, output: 'new' })
  expect((await engine.get('/definitions/chain')).version).toBe(2)
})

test('runs that the new code cannot serve are called for less and less, and go on after a rollback', async () => {
  const engine = await idleAt(V1)
  engine.host.deploy([workflow({ id: 'chain' }).step('renamed', () => 1)])
  const ids = await inTurn(range(5), () => engine.start('chain', undefined, { version: 1 }))
  for (const _ of range(240)) {
    await engine.advance(MINUTE)
    engine.restart()
  }
  expect(engine.host.stepCalls().length).toBeLessThan(ids.length * 16)
  expect((await engine.startAndRead()).status).toBe('succeeded')
  await engine.push([V1])
  expect(new Set(await engine.statuses(ids))).toEqual(new Set(['succeeded']))
})

test('old and new instances both work during a gradual deploy', async () => {
  const engine = await idleAt(V1)
  const instances = [engine.host.handler, engine.host.startHandler([V2])]
  engine.host.standIn = ({ url, init }) => instances[Number(engine.host.calls.length % 3 === 0)](new Request(url, init))
  const ids = await inTurn(range(60), () =>
    engine.advance(200).then(() => engine.start('chain', undefined, { version: 1 })),
  )
  await engine.advance(3 * SECOND)
  expect(new Set(await engine.statuses(ids))).toEqual(new Set(['succeeded']))
  expect(engine.host.calls.length).toBeLessThan(80)
})

test('a deploy that cannot be published is said to be the cause, and the next one mends it', async () => {
  const engine = await idleAt(V1)
  engine.host.deploy([workflow({ id: 'chain', version: 1 }).step('other', () => 1)])
  const { run_id, waiting_on } = await engine.startAndRead()
  expect(waiting_on.message).toContain('Version 1 of "chain" holds another body')
  await engine.advance(10 * MINUTE)
  expect(engine.host.calls.length).toBeLessThan(50)
  engine.host.deploy([V2])
  await engine.advance(2 * MINUTE)
  expect((await engine.run(run_id)).status).toBe('succeeded')
})

test.each([
  { name: 'down', standIn: down, waitMs: 0 },
  { name: 'silent', standIn: silent, waitMs: 3 * SECOND },
])('starts go on while the endpoint is $name, and only the first waits', async ({ standIn, waitMs }) => {
  const engine = await idleAt(V1)
  engine.host.standIn = standIn
  const began = engine.now()
  await inTurn(range(10), () => engine.start('chain'))
  expect(engine.now() - began).toBe(waitMs)
})

test('a busy endpoint is not asked for its code', async () => {
  const engine = engineWithHost()
  await engine.push([V1])
  await inTurn(range(40), () => engine.advance(500).then(() => engine.start('chain')))
  expect(engine.host.calls).toHaveLength(41)
})
