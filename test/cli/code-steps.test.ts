import { Client, Worker } from 'stepward'
import { afterAll, expect, test } from 'vitest'
import { assistant, report, startToWait } from '../dashboard/agents.ts'
import { startTestEngine } from '../support/engine.ts'
import { makeProject } from './project.ts'

const engine = await startTestEngine()
const client = new Client(engine)
const worker = new Worker(client, { onStepFailure() {} }).register(assistant, report)
void worker.serve()
await worker.ready()
afterAll(() => worker.stop().then(engine.stop))
const { env, stepward, succeed } = await makeProject()
Object.assign(env, { STEPWARD_URL: engine.url, STEPWARD_KEY: engine.key })

/** The table of attempts, without its times. */
const attemptsIn = (text: string) =>
  text
    .slice(text.search(/^STEP /m))
    .split('\n\n')[0]
    .trimEnd()
    .split('\n')
    .slice(1)
    .map((line) => line.replace(/(?<=\S) +/g, ' ').replace(/ [\d.]+m?s\b/, ''))

test('steps from code are listed under their body, from its wait to its end', async () => {
  const runId = await startToWait(client, assistant)
  const waiting = await succeed(`show ${runId}`)
  expect(waiting).toMatch(/^chat\/approve +approved +\S+Z$/m)
  expect(attemptsIn(waiting).slice(1)).toEqual([
    'chat 0 waiting',
    '  chat/plan 0 failed $0.06 the model is overloaded',
    '  chat/plan 1 succeeded $0.06 {"queries":["order A-1"]}',
    '  chat/search 0 succeeded {"found":1}',
    expect.stringMatching(/^ {2}chat\/report 0 succeeded /),
    ...['approve', 'withdraw', 'remind'].map((name) => `  chat/${name} 0 pending`),
  ])
  expect(attemptsIn(await succeed(`show ${runId} --limit 2`))[1]).toBe('chat for its own attempts, add --step chat')
  expect(attemptsIn(await succeed(`show ${runId} --step chat`))).toEqual(['chat 0 waiting'])
  expect((await stepward(`show ${runId} --step chat/plna`)).stderr).toContain('No attempt has the step key chat/plna.')

  await succeed(`signal ${runId} approved --step-key chat/approve --payload {}`)
  const watched = (await succeed(`watch ${runId}`)).replace(/ +/g, ' ')
  const ended = attemptsIn(await succeed(`show ${runId}`))
  expect(watched).toContain('waiting chat gave up its worker')
  expect(watched.match(/failed \S+/g)).toEqual(['failed chat/plan'])
  expect(ended[1]).toBe('chat 0 succeeded "refunded"')
  const { spans } = await client.runs.trace(runId)
  const spanOf = (key) => spans.find(({ name }) => name === key)
  for (const key of ['chat/hedge', 'chat/withdraw', 'chat/remind']) {
    expect(watched).toContain(`stopped ${key}`)
    expect(ended).toContainEqual(expect.stringContaining(`${key} 0 stopped`))
    expect(spanOf(key)).toMatchObject({
      parent_span_id: spanOf('chat').span_id,
      status: 'ok',
      attributes: { stopped: true },
    })
  }
})

test('a body that is cancelled while it waits is stopped, with its steps', async () => {
  const runId = await startToWait(client, assistant)
  await client.runs.cancel(runId)
  const watched = (await stepward(`watch ${runId}`)).stdout.replace(/ +/g, ' ')
  expect(watched.match(/(stopped|skipped) chat\S*/g).sort()).toEqual(
    ['chat', 'chat/approve', 'chat/remind', 'chat/withdraw'].map((key) => `stopped ${key}`),
  )
})
