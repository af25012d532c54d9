import { setTimeout } from 'node:timers/promises'
import { expect, test } from 'vitest'
import { deployApp, never } from './harness.ts'

const statusesOf = ({ attempts }) => attempts.map(({ step_key, status }) => `${step_key} ${status}`)

/** Starts a run, and deploys new code while its second body waits for an answer. */
async function deployDuringBody(definitionId) {
  const inBody = Promise.withResolvers()
  const { deployment, runs, calls, bundle } = await deployApp(({ stepKey, code }) => {
    if (stepKey !== 'during' || code !== 'old') return code
    inBody.resolve()
    return never
  })
  const next = await bundle('new')
  const { run_id } = await runs.start({ definitionId })
  await inBody.promise
  await deployment.restart(next)
  return { runs, calls, run_id, seen: () => calls.map(({ stepKey, code }) => `${stepKey} ${code}`) }
}

test('after a deploy the body that was cut short runs again on the new code, with no request to wake it', async () => {
  const { runs, calls, run_id, seen } = await deployDuringBody('at_least_once')
  await expect.poll(seen, { timeout: 50_000 }).toEqual(['before old', 'during old', 'during new', 'after new'])
  expect(calls[2]).toEqual({ ...calls[1], code: 'new' })
  expect(await runs.wait(run_id)).toMatchObject({ status: 'succeeded' })
  expect((await runs.get(run_id)).attempts.map(({ output }) => output)).toEqual(['old', 'new', 'new'])
})

test('an at_most_once body that a reset cut short fails, and neither its own attempts nor a retry run it again', async () => {
  const { runs, run_id, seen } = await deployDuringBody('at_most_once')
  expect(await runs.wait(run_id)).toMatchObject({ status: 'failed', failed_step: 'during' })
  await expect(runs.retry(run_id)).rejects.toMatchObject({ status: 409 })
  expect(seen()).toEqual(['before old', 'during old'])
})

test('a body that never returns meets its timeout in each attempt, and the run goes on', async () => {
  const { runs } = await deployApp(() => null)
  const { run_id } = await runs.startAndWait({ definitionId: 'endless' })
  expect(statusesOf(await runs.get(run_id))).toEqual([
    'first succeeded',
    'hang timed_out',
    'hang timed_out',
    'last succeeded',
  ])
})

test('bodies that never return do not use up the room of those after them', async () => {
  const { runs } = await deployApp(() => null)
  const { run_id } = await runs.startAndWait({ definitionId: 'many_endless', input: Array(14).fill(0) })
  const { attempts } = await runs.get(run_id)
  expect(attempts.map(({ status }) => status)).toEqual([...Array(14).fill('timed_out'), 'succeeded'])
})

test.each([
  { callsFirst: true, width: 20 },
  { callsFirst: false, width: 2 },
])(
  'a body that exhausts the memory every time fails, and its neighbours do not: %o',
  { timeout: 180_000 },
  async ({ callsFirst, width }) => {
    // A neighbour's call is slow enough to be open whenever the crash comes.
    const { runs, calls } = await deployApp(({ stepKey }) => (stepKey === 'all/crash' ? null : setTimeout(1_500)), {
      MINIFLARE_WORKERD_V8_FLAGS: '--max-old-space-size=128',
    })
    const others = await Promise.all([1, 2].map(() => runs.start({ definitionId: 'bystander' })))
    const { run_id } = await runs.start({
      definitionId: 'poisoned',
      input: { callsFirst, neighbours: Array(width).fill(0) },
    })
    for (const run of [...others, { run_id }]) expect((await runs.wait(run.run_id)).status).toBe('succeeded')

    const statuses = statusesOf(await runs.get(run_id))
    expect(statuses.filter((status) => !status.endsWith('succeeded'))).toEqual(['all/crash failed'])
    expect(statuses).toHaveLength(width + 3)
    const callsOf = (key) => calls.filter(({ stepKey }) => stepKey === key).length
    expect(callsOf('all/crash')).toBeLessThanOrEqual(10)
    expect(callsOf('work'), 'the crashes reached the other runs').toBeGreaterThan(others.length)
  },
)
