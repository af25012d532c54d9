import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import type { Host, ObjectKind, Platform } from '../../src/server/platform/ports.ts'
import { stub } from '../../src/server/platform/rpc.ts'
import type { Profile } from '../../src/testing/memory/distance.ts'
import { MemoryWorld, ObjectReset } from '../../src/testing/memory/index.ts'
import { OrderedRows } from '../../src/testing/memory/rows.ts'

/** A world of one object, with the host and platform of its newest instance laid open. */
async function open(onAlarm = async () => {}) {
  const lives: { host: Host; platform: Platform }[] = []
  class Probe {
    constructor(host: Host, platform: Platform) {
      lives.push({ host, platform })
    }
    alarm = onAlarm
    ping() {}
    hang = () => new Promise(() => {})
  }
  const world = new MemoryWorld({ classes: { Run: Probe } })
  const probe = stub<Probe>(world.platform, 'Run', 'a')
  await probe.ping()
  return { world, probe, lives, object: world.object('Run', 'a'), ...(lives[0] ?? expect.unreachable()) }
}

test('rows scan as a sorted list would, across pages', async () => {
  const key = fc.nat(3_000)
  const range = fc.record(
    {
      from: key,
      to: key,
      limit: fc.nat(2_000),
      skip: fc.nat(5),
      reverse: fc.boolean(),
      containing: fc.constant<string[]>(['1']),
    },
    { requiredKeys: ['limit'] },
  )
  const property = fc.property(key, key, range, (first, last, wanted) => {
    const rows = new OrderedRows<number>()
    for (let n = 0; n < 3_000; n++) rows.set((n * 7) % 3_000, String((n * 7) % 3_000))
    for (let n = first; n < last; n++) rows.set(n, undefined)
    const { from = 0, to = 3_000, skip = 0, limit, reverse, containing } = wanted
    const keys = [...Array(3_000).keys()].filter(
      (n) => (n < first || n >= last) && n >= from && n < to && (!containing || String(n).includes('1')),
    )
    if (reverse) keys.reverse()
    expect(rows.scan(wanted).map(([n]) => n)).toEqual(keys.slice(skip, skip + limit))
  })
  await fc.assert(property, { seed: 1 })
})

test('a transaction that throws leaves rows and alarm as they were', async () => {
  const { host, world } = await open()
  host.keyed.put('kept', '1')
  const failing = () => {
    host.keyed.delete('kept')
    host.numbered.put(1, 'x')
    host.setAlarm(world.clock.now() + 5)
    throw new Error('no')
  }
  expect(() => host.transact(failing)).toThrow('no')
  expect([host.keyed.get('kept'), host.numbered.get(1), host.alarm()]).toEqual(['1', undefined, null])
  expect(world.counts).toMatchObject({ commits: 1, rowsWritten: 1, requests: 1 })
})

test('rows that the real storage would refuse or change are refused', async () => {
  const { host } = await open()
  expect(() => host.keyed.put('é', '')).toThrow('ASCII')
  expect(() => host.numbered.put(1, 'é'.repeat(1_000_000))).toThrow('2000000 bytes')
  expect(() => host.numbered.put(1, '😀'.slice(1))).toThrow('surrogate')
})

test('a restart fails open calls, cuts off listeners and silences the old instance', async () => {
  const { world, probe, object, host, platform } = await open()
  const hung = expect(probe.hang()).rejects.toThrow('restarting')
  const heard = world.platform.listen('Run', 'a', 'topic', 1_000)
  await world.clock.advance(0)
  platform.setTimer(1, () => expect.unreachable())
  void platform.send('Run', 'b', '{}')
  object.restart()
  await hung
  await world.clock.advance(10)
  expect(await heard).toBe(true)
  expect(() => host.keyed.put('a', '1')).toThrow(ObjectReset)
  expect(world.objects()).toEqual([object])
})

test.each([
  { fault: 'reset_before', left: undefined },
  { fault: 'reset_after', left: '1' },
] as const)('$fault a commit leaves $left', async ({ fault, left }) => {
  const { world, object, host } = await open()
  world.faults.commit = () => fault
  expect(() => host.keyed.put('a', '1')).toThrow(ObjectReset)
  expect(object.disk.keyed.get('a')).toBe(left)
})

test('an alarm whose handler throws is tried seven times, then dropped', async () => {
  const { world, object, host } = await open(() => Promise.reject(new Error('no')))
  host.setAlarm(world.clock.now() + 100)
  await world.clock.advance(99)
  expect(world.logged).toHaveLength(0)
  await world.clock.advance(3_600_000)
  expect([world.logged.length, object.alarmMs]).toEqual([7, undefined])
})

test('an object is evicted after ten idle seconds, and a timer keeps it awake', async () => {
  const { world, probe, object, platform, lives } = await open()
  platform.setTimer(20_000, () => {})
  await world.clock.advance(15_000)
  await probe.ping()
  expect([object.awake, lives.length]).toEqual([true, 1])
  await world.clock.advance(15_000)
  await probe.ping()
  expect([object.awake, lives.length]).toEqual([false, 2])
})

/** Objects that write or pass a call on when asked, and how long the router waits for one of them. */
function atDistance(profile: Profile) {
  const heard: string[] = []
  class Relay {
    readonly #host: Host
    readonly #platform: Platform
    constructor(host: Host, platform: Platform) {
      this.#host = host
      this.#platform = platform
    }
    async act({ writes, wakes, next }: { writes?: boolean; wakes?: boolean; next?: ObjectKind }) {
      heard.push(this.#host.name)
      if (writes) this.#host.keyed.put('row', String(heard.length))
      if (wakes) for (const listener of this.#host.listeners()) listener.wake()
      if (next) await stub<Relay>(this.#platform, next, 'second').act({})
    }
  }
  const world = new MemoryWorld({ classes: { Run: Relay, Queue: Relay }, profile })
  const run = stub<Relay>(world.platform, 'Run', 'first')
  async function timeOf(work: Promise<unknown>): Promise<number> {
    const fromMs = world.clock.now()
    const [toMs] = await Promise.all([work.then(() => world.clock.now()), world.clock.advance(1_000)])
    return toMs - fromMs
  }
  return { world, run, heard, timeOf }
}

test.each([
  { profile: 'zero', firstUse: 0, read: 0, write: 0, toRun: 0, toQueue: 0, wake: 0 },
  { profile: 'near', firstUse: 160, read: 10, write: 30, toRun: 40, toQueue: 40, wake: 30 },
  { profile: 'far', firstUse: 160, read: 10, write: 30, toRun: 40, toQueue: 210, wake: 30 },
] as const)('calls take their time at $profile distance', async ({ profile, ...expected }) => {
  const { world, run, timeOf } = atDistance(profile)
  const firstUse = await timeOf(run.act({}))
  for (const next of ['Run', 'Queue'] as const) await timeOf(run.act({ next }))
  const read = await timeOf(run.act({}))
  const write = await timeOf(run.act({ writes: true }))
  const toRun = await timeOf(run.act({ writes: true, next: 'Run' }))
  const toQueue = await timeOf(run.act({ writes: true, next: 'Queue' }))
  const listening = world.platform.listen('Run', 'first', 'topic', 60_000)
  await world.clock.advance(1_000)
  void run.act({ writes: true, wakes: true })
  expect({ firstUse, read, write, toRun, toQueue, wake: await timeOf(listening) }).toEqual(expected)
})

test('a reset before a write is confirmed lets out neither the reply nor a call', async () => {
  const { world, run, heard, timeOf } = atDistance('near')
  await timeOf(run.act({}))
  world.clock.after(15, () => world.object('Run', 'first').restart())
  await timeOf(expect(run.act({ writes: true, next: 'Queue' })).rejects.toThrow('restarting'))
  expect(heard).toEqual(['first', 'first'])
})
