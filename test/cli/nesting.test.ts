import { afterAll, expect, test } from 'vitest'
import { batch, deep, nestedRuns, orders } from '../dashboard/nested.ts'
import { startTestEngine } from '../support/engine.ts'
import { makeProject } from './project.ts'

const engine = await startTestEngine()
afterAll(() => engine.stop())
const runs = nestedRuns(engine.api)
const { env, stepward, succeed, json } = await makeProject()
Object.assign(env, { STEPWARD_URL: engine.url, STEPWARD_KEY: engine.key })

const squeezed = (text: string) => text.replace(/ +/g, ' ')

test('a signal that fits several waits lists them, and --step-key picks one', async () => {
  const runId = await runs.start(orders, batch(600, 700), runs.waitsFor(2))
  const [first, second] = [0, 1].map((index) => `orders[${index}]/review/approval`)
  expect(await succeed(`show ${runId}`)).toMatch(/^orders\[1]\/review\/approval +approved +\S+Z +A-1$/m)

  const refused = await stepward(`signal ${runId} approved`)
  expect(refused.code).toBe(5)
  expect(refused.stderr).toContain(`by its run and --step-key:\n  ${runId}  ${first}\n  ${runId}  ${second}\n`)
  expect(JSON.parse((await stepward(`signal ${runId} approved --json`)).stderr).waits).toHaveLength(2)

  expect(await succeed(`signal ${runId} approved --step-key ${second}`)).toMatch(/^delivered/)
  expect((await stepward(`signal ${runId} approved --step-key ${second}`)).code).toBe(5)
  // An empty shell variable must not come to mean whichever wait is open.
  expect((await stepward(['signal', runId, 'approved', '--step-key', ''])).code).toBe(2)
  expect((await json(`show ${runId}`)).waits).toMatchObject([{ step_key: first }])
})

test('a race shows its winner, and its losers as stopped and undone', async () => {
  const runId = await runs.wonRace()
  const [shown, watched] = [squeezed(await succeed(`show ${runId}`)), squeezed(await succeed(`watch ${runId}`))]
  expect(shown).toMatch(/^delivery succeeded .* took pickup\ndelivery\/courier stopped .*\nthanks .* took rest$/m)
  expect(shown).toMatch(/The run succeeded\..*\n.*\nsucceeded unbook undid delivery\/courier\/book/)
  expect(shown).toContain('delivery/courier/arrival 0 stopped')
  expect(watched).toContain('stopped delivery/courier\n')
  expect(watched).toContain('succeeded delivery took pickup')
  expect(shown + watched).not.toContain('failed')
})

test('a tolerated failure is counted', async () => {
  const runId = await runs.start(orders, batch(40, -1))
  expect(squeezed(await succeed(`show ${runId}`))).toMatch(/^orders succeeded 2\/2 \S+ 1 failed$/m)
  expect(squeezed(await succeed(`watch ${runId}`))).toContain('failed orders[1]/review/refuse A-1 is negative')
})

test('show names the step that failed, at any depth', async () => {
  expect(await succeed(`show ${await runs.start(deep, [1])}`)).toMatch(/^failed step +level_1\/.*\/level_15\/bottom$/m)
})
