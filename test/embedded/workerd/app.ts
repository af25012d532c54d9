// A Worker with the engine and its bodies. The test gives it OUTSIDE, the address of its server, and CODE, a name.
import { workflow } from 'stepward'
import { createEngine } from 'stepward/server'

export * from 'stepward/server'

async function call(ctx) {
  const { runId, stepKey, attempt, idempotencyKey } = ctx
  const body = JSON.stringify({ runId, stepKey, attempt, idempotencyKey, code: CODE })
  return (await fetch(OUTSIDE, { method: 'POST', body })).json()
}

const threeCalls = (effect) =>
  workflow({ id: effect })
    .step('before', call)
    .step('during', call, { effect, retry: { maxAttempts: 3 } })
    .step('after', call)

const endless = workflow({ id: 'endless' })
  .step('first', call)
  .step('hang', (ctx) => call(ctx).then(() => new Promise(() => {})), {
    stepTimeoutMs: 1_000,
    retry: { maxAttempts: 2, initialMs: 10 },
    onError: 'continue',
  })
  .step('last', call)

const manyEndless = workflow({ id: 'many_endless' })
  .foreach('each', { over: 'input' }, (item) =>
    item.step('hang', () => new Promise(() => {}), { stepTimeoutMs: 200, onError: 'continue' }),
  )
  .step('last', call)

async function exhaustMemory(ctx, { callsFirst }) {
  if (callsFirst) await call(ctx)
  for (const kept = []; ; ) kept.push(Array(1_000_000).fill(0.5))
}

// Steps with no I/O come first: they share a commit with the crash, and must not be blamed for it.
const poisoned = workflow({ id: 'poisoned' })
  .step('one', () => 1)
  .step('two', () => 2)
  .parallel('all', (branches) =>
    branches
      .foreach('neighbours', { over: 'input.neighbours' }, (item) => item.step('neighbour', call))
      .step('crash', exhaustMemory, { onError: 'continue' }),
  )

const bystander = workflow({ id: 'bystander' }).step('work', call)

const wide = workflow({ id: 'wide' })
  .foreach('each', { over: 'input', maxItems: 1_000 }, (item) => item.step('call', call))
  .output('${steps.each.outputs}')

const long = workflow({ id: 'long' })
  .foreach('each', { over: 'input', maxItems: 5_000, concurrency: 1 }, (item) => item.step('call', call))
  .output('${steps.each.outputs}')

export default createEngine({
  workflows: [
    threeCalls('at_least_once'),
    threeCalls('at_most_once'),
    endless,
    manyEndless,
    poisoned,
    bystander,
    wide,
    long,
  ],
  leaseMs: 3_000,
})
