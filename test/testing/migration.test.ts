import { workflow } from 'stepward'
import { createTestEngine } from 'stepward/testing'
import { expect, test } from 'vitest'

const DAY_MS = 86_400_000

test('a run moves to a workflow object, and a link that was sent before a rename still decides its wait', async () => {
  const version = (waitId: string) =>
    workflow({ id: 'refund' })
      .step('ask', (ctx) => ctx.approvalLink(waitId, { question: 'Refund?', choices: ['yes', 'no'] }))
      .waitFor(waitId, { event: 'decided', key: 'k', timeoutMs: DAY_MS })
      .output(`\${steps.${waitId}.output}`)
  const [before, after] = [version('answer'), version('approval')]
  const engine = await createTestEngine({ workflows: [before, after] })
  const { runs } = engine.client
  const { run_id } = await runs.start(before)
  await engine.advance()
  const link = String((await engine.attempts(run_id, 'ask'))[0]?.output)

  await expect(runs.migrate(run_id, after)).rejects.toMatchObject({ code: 'conflict', body: { step_keys: ['answer'] } })
  await expect(runs.migrate(run_id, workflow({ id: 'other' }).sleep('nap', { ms: 1 }))).rejects.toThrow('"refund"')
  expect((await runs.migrate(run_id, after, { rename: { answer: 'approval' } })).definition_version).toBe(2)
  await engine.choose(link, 'yes')
  expect((await runs.wait(run_id)).output).toEqual({ choice: 'yes' })
})
