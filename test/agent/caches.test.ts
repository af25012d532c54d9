import { AgentCoreEngine } from 'stepward/agent'
import { afterEach, describe, expect, test, vi } from 'vitest'
import { codeOf, inNode, last, through, thrownBy, watched } from './support.ts'

afterEach(() => vi.useRealTimers())

describe("the engine's cache", () => {
  test('keeps values by reference across runs, undefined included', async () => {
    const agent = new AgentCoreEngine()
    const value = {}
    expect(await agent.run(({ cache }) => [cache.set('a', value), cache.set('b', undefined)])).toEqual([
      undefined,
      undefined,
    ])
    expect(await agent.run(({ cache }) => cache.get('a'))).toBe(value)
    const answers = await agent.run(({ cache }) => [
      cache.has('b'),
      cache.has('c'),
      cache.delete('b'),
      cache.delete('b'),
      cache.clear(),
      cache.has('a'),
    ])
    expect(answers).toEqual([true, false, true, false, undefined, false])
  })

  test('gives each node a partition, which others can only get from', async () => {
    const other = { nodeId: 'a' }
    const reader = last('ab', ({ cache }) => {
      const unseen = [cache.get('bc'), cache.get('c'), cache.has('bc', other), cache.delete('bc', other)]
      cache.set('bc', 'mine', other)
      cache.clear(other)
      return [unseen, cache.get('bc', other), cache.get('k', { nodeId: '$step' })]
    })
    const { agent } = watched([through('a', 'ab', ({ cache }) => cache.set('bc', 'theirs')), reader])
    await agent.run(({ cache }) => cache.set('k', 'bare'))
    expect(await agent.run({})).toEqual([[undefined, undefined, false, false], 'theirs', 'bare'])
  })

  test('is one LRU for all partitions', async () => {
    const { agent } = watched([last('a', ({ cache }) => cache.set('node', 1))], { cache: { maxEntries: 2 } })
    await agent.run(({ cache }) => [cache.set('used', 1), cache.set('idle', 1), cache.get('used')])
    await agent.run({})
    expect(await agent.run(({ cache }) => [cache.has('used'), cache.has('idle')])).toEqual([true, false])
  })

  test('holds 1,024 entries by default', async () => {
    const kept = await inNode({}, ({ cache }) => {
      for (let key = 0; key <= 1_024; key++) cache.set(`${key}`, key)
      return [cache.has('0'), cache.has('1')]
    })
    expect(kept).toEqual([false, true])
  })

  test.each([
    { ttlMs: 1_000, afterMs: 999, kept: true },
    { ttlMs: 1_000, afterMs: 1_001, kept: false },
    { ttlMs: undefined, afterMs: 1e12, kept: true },
  ])('with ttlMs $ttlMs, after $afterMs ms and with no timer, kept is $kept', async ({ ttlMs, afterMs, kept }) => {
    vi.useFakeTimers()
    const agent = new AgentCoreEngine({ cache: { ttlMs } })
    await agent.run(({ cache }) => [cache.set('k', 1), cache.get('k')])
    expect(vi.getTimerCount()).toBe(0)
    vi.advanceTimersByTime(afterMs)
    expect(await agent.run(({ cache }) => [cache.has('k'), cache.delete('k')])).toEqual([kept, kept])
  })

  test('refuses settings that make no sense', () => {
    expect(thrownBy(() => new AgentCoreEngine({ cache: { maxEntries: 0 } })).message).toContain('cache.maxEntries')
  })
})

class Port {
  #calls = []
  constructor(supportsPersistence) {
    this.supportsPersistence = supportsPersistence
    for (const method of ['get', 'has', 'set', 'delete', 'clear']) {
      this[method] = function (address, ...rest) {
        this.#calls.push([method, address, ...rest])
        return method === 'get' ? undefined : true
      }
    }
  }
  get calls() {
    return this.#calls
  }
}

const everyOperation = (cache, options) => [
  () => cache.get('k', options),
  () => cache.has('k', options),
  () => cache.set('k', 1, options),
  () => cache.delete('k', options),
  () => cache.clear(options),
]
const attemptAll = (cache, options) =>
  Promise.all(everyOperation(cache, options).map((operate) => codeOf((async () => operate())())))

describe("the app's cache", () => {
  test('is absent without a port', async () => {
    expect(await inNode({}, (context) => 'agentCache' in context)).toBe(false)
  })

  test.each([undefined, true])(
    'each operation reaches one space of one partition, with persistence %s',
    async (persistence) => {
      const agentCache = new Port(true)
      const answers = await inNode({ agentCache }, (context) =>
        Promise.all(everyOperation(context.agentCache, { persistence, nodeId: 'other' }).map((operate) => operate())),
      )
      const space = { nodeId: 'only', persistence: persistence ?? false, signal: expect.any(AbortSignal) }
      const address = { ...space, key: 'k' }
      expect(answers).toEqual([undefined, true, undefined, true, undefined])
      expect(agentCache.calls).toStrictEqual([
        ['get', { ...address, nodeId: 'other' }],
        ['has', address],
        ['set', address, 1],
        ['delete', address],
        ['clear', space],
      ])
    },
  )

  test('persistence is refused unless the port supports it', async () => {
    const agentCache = new Port(undefined)
    const codes = await inNode({ agentCache }, (context) => attemptAll(context.agentCache, { persistence: true }))
    expect([codes, agentCache.calls]).toEqual([Array(5).fill('PERSISTENCE_UNSUPPORTED'), []])
  })

  test('a write that cancellation overtakes fails, and is not rolled back', async () => {
    const controller = new AbortController()
    const stored = new Map()
    const agentCache = {
      set: async ({ key }, value) => stored.set(key, value) && controller.abort(),
      delete: ({ key }) => stored.delete(key),
    }
    let write: Promise<unknown>
    await codeOf(
      inNode({ agentCache }, (context) => (write = context.agentCache.set('k', 1)), { signal: controller.signal }),
    )
    expect([await codeOf(write), stored.get('k')]).toEqual(['CANCELLED', 1])
  })
})

test.each(['cache', 'agentCache'])('a captured %s is unusable after cancellation', async (name) => {
  const controller = new AbortController()
  const agentCache = new Port(true)
  let view: unknown
  await codeOf(
    inNode(
      { agentCache },
      (context) => {
        view = context[name]
        controller.abort()
      },
      { signal: controller.signal },
    ),
  )
  expect([await attemptAll(view), agentCache.calls]).toEqual([Array(5).fill('CANCELLED'), []])
})
