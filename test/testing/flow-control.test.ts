import { workflow } from 'stepward'
import { createTestEngine } from 'stepward/testing'
import { expect, test } from 'vitest'

const budget = { key: '${input.customer}', maxUsd: 2.5, perMs: 86_400_000 }

test('a debounced workflow runs once, with the last input', async () => {
  const seen: number[] = []
  const reindex = workflow<{ doc: string; n: number }>({
    id: 'reindex',
    limits: { debounce: { key: '${input.doc}', periodMs: 30_000 } },
  }).step('index', (_, { n }) => seen.push(n))
  const engine = await createTestEngine({ workflows: [reindex] })
  for (const n of [1, 2]) await engine.client.runs.start(reindex, { doc: 'a', n })
  await engine.client.runs.startAndWait(reindex, { doc: 'a', n: 3 })
  expect(seen).toEqual([3])
})

test('a body makes no further step from code once it has spent its budget', async () => {
  let calls = 0
  const chat = workflow<{ customer: string }>({ id: 'chat', limits: { budget } }).agent('talk', async (ctx) => {
    for (let turn = 0; turn < 9; turn++)
      await ctx.step(`turn_${turn}`, (step) => {
        calls++
        step.addUsage({ costUsd: 1 })
      })
  })
  const engine = await createTestEngine({ workflows: [chat] })
  const { runs, budgets } = engine.client
  const { run_id } = await runs.start(chat, { customer: 'acme' })
  await engine.advance()
  expect((await runs.get(run_id)).run.error_code).toBe('budget')
  expect([calls, (await budgets.get('acme')).spent_usd]).toEqual([3, 3])
})
