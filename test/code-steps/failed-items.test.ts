import { expect, test } from 'vitest'
import { workflow } from '../../src/sdk/index.ts'
import { createTestEngine } from '../../src/testing/index.ts'

test('a failed item whose body has steps from code runs them all again, under their old keys', async () => {
  const records = ['good', 'bad']
  const keys: string[] = []
  const sync = workflow({ id: 'sync' })
    .foreach('each', { over: 'input', tolerate: { count: 1 } }, (body) =>
      body.step('one', async (ctx, index) => {
        const record = await ctx.step('load', (step) => {
          keys.push(step.idempotencyKey)
          return records[index]
        })
        if (record === 'bad') throw new Error('a bad record')
        return record
      }),
    )
    .output('${steps.each.outputs}')
  const { client } = await createTestEngine({ workflows: [sync], onStepFailure() {} })
  const { run_id } = await client.runs.startAndWait(sync, [0, 1])
  records[1] = 'fixed'
  expect(await client.runs.retry(run_id, { failedItems: true, dryRun: true })).toEqual({
    ...{ keeps: ['each[0]'], repeats: ['each[1]', 'each[1]/load'] },
    ...{ undone: [], in_doubt: [] },
  })
  const retry = await client.runs.retry(run_id, { failedItems: true })
  expect((await client.runs.wait(retry.run_id)).output).toEqual(['good', 'fixed'])
  expect(keys).toEqual([keys[0], keys[1], keys[1]])
})

test('a body whose child had a failed item keeps the steps before that child, and repeats those after it', async () => {
  const ran: string[] = []
  let broken = true
  const inner = workflow({ id: 'inner' })
    .foreach('each', { over: 'input', tolerate: { count: 1 } }, (body) =>
      body.step('one', (_, item) => {
        ran.push(item)
        if (item === 'b' && broken) throw new Error('a bad record')
        return item
      }),
    )
    .output('${steps.each.outputs}')
  const outer = workflow({ id: 'outer' })
    .step('body', async (ctx) => {
      await ctx.step('before', () => ran.push('before'))
      const result = await ctx.subworkflow('child', { definition: inner, input: ['a', 'b'] })
      await ctx.step('after', () => ran.push('after'))
      return result
    })
    .output('${steps.body.output}')
  const { client } = await createTestEngine({ workflows: [outer, inner], onStepFailure() {} })
  const { run_id } = await client.runs.startAndWait(outer, {})
  broken = false
  ran.length = 0
  expect(await client.runs.retry(run_id, { failedItems: true, dryRun: true })).toMatchObject({
    keeps: ['body/before', 'body/child/each[0]'],
    repeats: ['body', 'body/child', 'body/after', 'body/child/each[1]'],
  })
  const retry = await client.runs.retry(run_id, { failedItems: true })
  expect((await client.runs.wait(retry.run_id)).output).toEqual(['a', 'b'])
  expect(ran).toEqual(['b', 'after'])
})
