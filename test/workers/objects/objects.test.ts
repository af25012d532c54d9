import {
  abortAllDurableObjects,
  createExecutionContext,
  evictDurableObject,
  runDurableObjectAlarm,
  runInDurableObject,
} from 'cloudflare:test'
import { env } from 'cloudflare:workers'
import { describe, expect, test } from 'vitest'
import { createPlatform } from '../../../src/cloudflare/platform.ts'
import { handleRequest } from '../../../src/server/router.ts'
import { DAY, foreach, keysOf, range, sleep, sleepUntil, task, wait } from '../../engine/nodes.ts'
import { driverOver, refusal } from '../../runs/driver.ts'

const PATIENT = { timeout: 20_000 }

const driver = driverOver(async (method, path, body) => {
  const headers = { authorization: `Bearer ${env.STEPWARD_ADMIN_KEY}` }
  const request = new Request(`http://engine.test/v1/api${path}`, { method, headers, body: JSON.stringify(body) })
  const response = await handleRequest(request, createPlatform(env, createExecutionContext()))
  return { status: response.status, body: await response.json() }
})

const ended = (id) => driver.get(`/runs/${id}/result?wait_ms=20000`)
const alarmOf = (object) => runInDurableObject(object, (_, { storage }) => storage.getAlarm())
const tablesOf = (object) =>
  runInDurableObject(object, (_, { storage }) =>
    storage.sql.exec("SELECT name FROM sqlite_master WHERE name IN ('keyed', 'numbered')").toArray(),
  )
const keyedRowsOf = (object) =>
  runInDurableObject(object, (_, { storage }) => storage.sql.exec('SELECT key FROM keyed').toArray().length)

describe('Run', () => {
  test('is rebuilt from SQLite between any two steps, and holds no alarm once it has ended', async () => {
    const project = 'rebuilt'
    const values = [null, false, 0, '', '\0\ud83d']
    const steps = [foreach('f', task('a'), { concurrency: 1 })]
    const id = await driver.launch({ steps, output: '${steps.f.outputs}' }, values, { project })
    for (const _ of values) {
      const lease = await driver.lease({ project, wait_ms: 20_000 })
      await evictDurableObject(env.Run.getByName(id))
      await driver.complete(lease, lease.input)
    }
    expect((await ended(id)).output).toEqual(values)
    await expect.poll(() => alarmOf(env.Run.getByName(id)), PATIENT).toBeNull()
  })

  test('is woken by its own alarm', async () => {
    expect((await ended(await driver.launch([sleep('s', 50)]))).status).toBe('succeeded')
  })

  test.each([sleep('s', 30 * DAY), sleepUntil('s', '9999-12-31')])(
    'sleeps on through an early alarm at a $kind',
    async (node) => {
      const id = await driver.launch([node])
      const object = env.Run.getByName(id)
      expect(await runDurableObjectAlarm(object)).toBe(true)
      expect((await driver.run(id)).status).toBe('running')
      await expect.poll(() => alarmOf(object), PATIENT).toBeGreaterThan(Date.now() + 29 * DAY)
    },
  )

  test('creates no table for a run that does not exist', async () => {
    const id = `run_${'1'.repeat(32)}`
    expect((await refusal(driver.control(id, 'cancel'))).http).toBe(404)
    expect(await tablesOf(env.Run.getByName(id))).toEqual([])
  })
})

describe('Queue', () => {
  test('keeps its offers in order through an eviction, and nothing once they are spent', async () => {
    const project = 'queued'
    const queue = env.Queue.getByName(`${project}/0`)
    const ids = []
    for (const _ of range(3)) ids.push(await driver.launch([task('a')], null, { project }))
    await expect.poll(() => keyedRowsOf(queue), PATIENT).toBe(3)
    await evictDurableObject(queue)
    expect((await driver.serve(undefined, { project })).map(({ run_id }) => run_id)).toEqual(ids)
    await expect.poll(() => keyedRowsOf(queue), PATIENT).toBe(0)
    expect(await alarmOf(queue)).toBeNull()
  })

  test('wakes a claim that slept through its hibernation', async () => {
    const project = 'sleepy'
    const queue = env.Queue.getByName(`${project}/0`)
    const claiming = driver.claim({ project, wait_ms: 30_000 })
    await expect.poll(() => runInDurableObject(queue, (_, state) => state.getWebSockets().length), PATIENT).toBe(1)
    await evictDurableObject(queue)
    await driver.launch([task('a')], null, { project })
    expect(keysOf(await claiming)).toEqual(['a'])
  })
})

describe('Mailbox', () => {
  const WAITING = { steps: [wait('w', { key: '${input}' })], output: '${steps.w.output}' }

  test('keeps open waits, parked events and seen ids when every object is reset', async () => {
    const open = await driver.launch(WAITING, 'open')
    await driver.publish({ key: 'parked', payload: 'early', event_id: 'e' })
    await abortAllDurableObjects()
    expect((await driver.publish({ key: 'parked', event_id: 'e' })).outcome).toBe('duplicate')
    expect((await driver.publish({ key: 'open', payload: 'late' })).outcome).toBe('delivered')
    expect((await ended(open)).output).toBe('late')
    expect((await ended(await driver.launch(WAITING, 'parked'))).output).toBe('early')
  })

  test('gives each of twenty events, racing twenty starts, to one run', async () => {
    await driver.define('racing', WAITING)
    const race = (payload) => Promise.all([driver.start('racing', 'race'), driver.publish({ key: 'race', payload })])
    const runs = await Promise.all(range(20).map(async (n) => ended((await race(n))[0])))
    expect(runs.map(({ output }) => output).sort((a, b) => a - b)).toEqual(range(20))
  })
})
