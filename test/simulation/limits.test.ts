import { expect, test } from 'vitest'
import { workflow } from '../../src/sdk/index.ts'
import { DeployedCode } from '../../src/server/embedded/deployed-code.ts'
import { handleRequest } from '../../src/server/router.ts'
import { FREE_PLAN } from '../../src/testing/memory/index.ts'
import { range, SECOND } from '../engine/nodes.ts'
import { engineWithHost, URL_OF_APP } from '../push/engine.ts'

const MINUTE = 60 * SECOND

/** The engine on the free plan and at `near` distance. The test fails if anything passes a limit. */
async function engineFor(place, flow, maxDurationMs = undefined) {
  const code = place === 'engine' ? new DeployedCode({ workflows: [flow] }) : undefined
  const options = { code, profile: 'near', limits: FREE_PLAN, envOf: ({ fetch }) => ({ fetch }) }
  const engine = engineWithHost({}, options)
  const outside = { calls: 0, waiting: 0, peak: 0 }
  const { world, host } = engine
  const callHost = world.outside
  host.wayBack = async (url, init) => {
    await world.clock.sleep(world.distance.clientMs)
    return handleRequest(new Request(url, init), world.request()).finally(() =>
      world.clock.sleep(world.distance.clientMs),
    )
  }
  world.outside = async (url, init) => {
    if (url === URL_OF_APP) return callHost(url, init)
    outside.calls++
    outside.peak = Math.max(outside.peak, ++outside.waiting)
    await world.clock.sleep(Number(new URL(url).pathname.slice(1)))
    outside.waiting--
    return new Response()
  }
  // The handler is in a second Worker, with a service binding back to the engine and limits of its own.
  host.standIn = ({ url, init }) => {
    const invocation = world.invocation(1)
    const fetch = (address, { signal }) => invocation.callOutside(() => world.outside(address), signal)
    return host.handler(new Request(url, init), { fetch })
  }
  if (!code) await engine.push([flow], { maxDurationMs, maxStepsPerCall: 24 })
  /** Nothing asks after the run meanwhile, since each request would bring limits of its own. */
  async function finish(input, withinMs) {
    const id = await engine.start(flow.id, input)
    await engine.advance(withinMs)
    const { status, error, created_at, ended_at } = await engine.run(id)
    expect([status, error]).toEqual(['succeeded', undefined])
    expect(Date.parse(ended_at) - Date.parse(created_at)).toBeLessThan(withinMs)
  }
  return { outside, finish }
}

/** A body that makes these calls, one after the other. Each is answered after that long. */
const calling =
  (...delaysMs) =>
  async ({ env, signal }) => {
    for (const delayMs of delaysMs) await env.fetch(`https://outside.test/${delayMs}`, { signal })
  }

const PLACES = ['engine', 'endpoint']

test.each(PLACES)(
  '5,000 steps in a row that each call out twice finish in the %s',
  { timeout: 120_000 },
  async (place) => {
    const flow = workflow({ id: 'long', limits: { maxSteps: 5_000 } }).foreach(
      'each',
      { over: 'input', maxItems: 5_000, concurrency: 1 },
      (b) => b.step('call', calling(10, 10)),
    )
    const { outside, finish } = await engineFor(place, flow)
    await finish(range(5_000), 15 * MINUTE)
    expect(outside).toMatchObject({ calls: 10_000, peak: 1 })
  },
)

test.each(PLACES)('1,000 slow calls in the %s are not held to six at a time', { timeout: 120_000 }, async (place) => {
  const flow = workflow({ id: 'wide' }).foreach('each', { over: 'input', maxItems: 1_000 }, (b) =>
    b.step('call', calling(10 * SECOND, 10 * SECOND)),
  )
  const { outside, finish } = await engineFor(place, flow)
  await finish(range(1_000), 3 * MINUTE)
  expect(outside.calls).toBe(2_000)
  expect(outside.peak).toBeGreaterThanOrEqual(200)
})

test.each(PLACES)('a step of ten minutes in the %s runs once', async (place) => {
  const flow = workflow({ id: 'slow' })
    .step('first', calling(10 * MINUTE))
    .step('second', calling(10 * MINUTE))
  const { outside, finish } = await engineFor(place, flow, 11 * MINUTE)
  await finish(null, 21 * MINUTE)
  expect(outside.calls).toBe(2)
})

test.each(PLACES)(
  '5,000 steps from code that each call out twice finish in the %s',
  { timeout: 120_000 },
  async (place) => {
    const flow = workflow({ id: 'long' }).agent('loop', async (ctx) => {
      for (const index of range(5_000)) await ctx.step(`call_${index}`, calling(10, 10))
    })
    const { outside, finish } = await engineFor(place, flow)
    await finish(null, 15 * MINUTE)
    expect(outside).toMatchObject({ calls: 10_000, peak: 1 })
  },
)

test.each(PLACES)('steps from code of four and of ten minutes in the %s each run once', async (place) => {
  const flow = workflow({ id: 'slow' }).agent('loop', async (ctx) => {
    for (const [index, minutes] of [4, 10, 10, 4, 4].entries())
      await ctx.step(`call_${index}`, calling(minutes * MINUTE))
  })
  const { outside, finish } = await engineFor(place, flow, 15 * MINUTE)
  await finish(null, 33 * MINUTE)
  expect(outside.calls).toBe(5)
})
