import { describe, expect, test } from 'vitest'
import {
  publishDefinition,
  readDefinition,
  resolveDefinition,
  setCurrentVersion,
} from '../../src/server/definitions/client.ts'
import { withStranded } from '../../src/server/definitions/stranded.ts'
import { allowedDocument } from '../../src/server/projects/key-limits.ts'
import { bodyOf, child, foreach, MINUTE, range, task } from '../engine/nodes.ts'
import { inTurn, newEngine } from '../runs/engine.ts'

const sequence = (id, steps) => ({ id, kind: 'sequence', steps })
const documentOf = (definition, fields = {}) => ({ id: 'flow', body: bodyOf(definition), ...fields })

function publisher() {
  const engine = newEngine()
  const { platform } = engine.world
  async function publish(document, limits = {}) {
    const allowed = await allowedDocument({ platform, ...limits }, 'default', document)
    const call = engine.watch(publishDefinition(platform, 'default', allowed))
    await engine.advance(MINUTE)
    return call.answer
  }
  const description = async () => (await readDefinition(platform, 'default', 'flow')).description
  return { engine, platform, publish, description }
}

test('a description is replaced with no new version, and kept when none is given', async () => {
  const { engine, platform, publish, description } = publisher()
  await publish(documentOf([task('a')], { description: 'First' }))
  expect(await description()).toBe('First')
  await resolveDefinition(platform, 'default', 'flow')
  expect(await publish(documentOf([task('a')], { description: 'Second' }))).toMatchObject({ version: 1 })
  await publish(documentOf([task('a')]))
  expect(await description()).toBe('Second')
  expect(await engine.get('/definitions')).toMatchObject([{ version: 1, description: 'Second' }])
})

describe('a limited key', () => {
  const limits = { definitions: ['flow', 'own'] }

  test.each(
    Object.entries({
      'deep inside': [foreach('f', sequence('s', [child('c', 'other')]))],
      'in on_failure': { steps: [], on_failure: child('c', 'other') },
      'by a rendered name': [child('c', '${input.name}')],
    }),
  )('may publish a version that runs another definition %s only once it is stored', async (_, definition) => {
    const { publish } = publisher()
    await expect(publish(documentOf(definition), limits)).rejects.toMatchObject({ body: { error: 'forbidden' } })
    await publish(documentOf(definition))
    expect(await publish(documentOf(definition), limits)).toMatchObject({ version: 1 })
  })

  test('may publish a version that runs its own definitions at any depth', async () => {
    const document = documentOf([foreach('f', sequence('s', [child('c', 'own')]))])
    expect(await publisher().publish(document, limits)).toMatchObject({ version: 1 })
  })

  test('that may not store a version cannot store its body under another number, or describe it', async () => {
    const { publish, description } = publisher()
    const pools = { pools: ['gpu'] }
    await publish(documentOf([task('a')]))
    await publish(documentOf([task('b')], { description: 'Kept' }))
    for (const version of [1, 3]) {
      const refused = publish(documentOf([task('b')], { version }), pools)
      await expect(refused).rejects.toMatchObject({ body: { error: 'forbidden' } })
    }
    await publish(documentOf([task('b')], { version: 2, description: 'Changed' }), pools)
    expect(await description()).toBe('Kept')
  })

  test('is checked with one small read, however many versions there are', async () => {
    const { engine, platform, publish } = publisher()
    await inTurn(range(20), (n) => publish(documentOf([task(`s${n}`)])))
    const check = () => allowedDocument({ platform, pools: ['gpu'] }, 'default', documentOf([task('s19')]))
    expect(await engine.costOf(check)).toMatchObject({ requests: 1, rowsRead: 1 })
  })
})

test('a warning of stranded runs names steps at any depth and in on_failure', async () => {
  const { engine, platform } = publisher()
  await engine.define('flow', [task('a')])
  const id = await engine.start('flow')
  await engine.advance(MINUTE)
  const bodies = {
    1: { steps: [foreach('f', sequence('s', [task('kept'), task('deep')]))], on_failure: task('alert') },
    2: { steps: [foreach('f', sequence('s', [task('kept')]))] },
  }
  const resolve = async (_, version) => ({ body: bodies[version] })
  const [{ stranded }] = await withStranded(platform, 'default', [{ id: 'flow', version: 2 }], resolve)
  expect(stranded).toMatchObject([{ version: 1, step_ids: ['deep', 'alert'], run_ids: [id] }])
})

test('code that cannot serve the current version is told so before any run is live', async () => {
  const { engine, platform, publish } = publisher()
  await publish(documentOf([task('a')]))
  expect(await publish(documentOf([task('b')]))).toEqual({ id: 'flow', version: 2, assigned: true })
  const message = expect.stringContaining('stepward rollback flow 1')
  expect((await publish(documentOf([task('a')]))).stranded).toEqual([
    { version: 2, step_ids: ['b'], run_ids: [], has_more: false, message },
  ])
  engine.watch(setCurrentVersion(platform, 'default', 'flow', 1))
  await engine.advance(MINUTE)
  expect((await publish(documentOf([task('a')]))).stranded).toBeUndefined()
  expect((await publish(documentOf([task('b')]))).stranded).toMatchObject([{ version: 1, step_ids: ['a'] }])
})
