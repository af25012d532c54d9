import { workflow } from 'stepward'
import { createTestEngine } from 'stepward/testing'
import { describe, expect, test } from 'vitest'
import { signToken } from '../../src/common/token.ts'
import { approvalLinkOf } from '../../src/sdk/execute/approval-link.ts'
import { engineWith } from '../embedded/engine.ts'
import { DAY, foreach, HOUR, loop, parallel, range, SECOND, sequence, task, wait, when } from '../engine/nodes.ts'
import { newEngine } from '../runs/engine.ts'
import { anonymous, PUBLIC_URL } from './support.ts'

const ASKING = { question: 'Refund $20?', choices: ['Approve', 'Deny'] }
const ASK_AND_WAIT = { steps: [task('ask'), wait('ok')], output: '${steps.ok.output}' }

const linkOf = (lease, waitId = 'ok', options = ASKING) => approvalLinkOf(lease, waitId, options)
const click = (engine, link, position) => anonymous(engine, link, { method: 'POST', body: `choice=${position}` })

/** What the page shows under its question, with a button as `[its text]`. */
async function shown(engine, link) {
  const [, content] = /<\/h1>(.*)<\/main>/s.exec(await (await anonymous(engine, link)).text())
  return content.replace(/<button[^>]*>(.*?)<\/button>/g, '[$1]').replace(/<[^>]*>/g, '')
}

async function asked(definition = ASK_AND_WAIT, input = undefined) {
  const engine = newEngine(PUBLIC_URL)
  const id = await engine.launch(definition, input)
  const lease = await engine.lease()
  return { engine, id, lease, link: linkOf(lease) }
}

test('opening the link decides nothing, and of two clicks only the first counts', async () => {
  const { engine, id, lease, link } = await asked()
  expect(link).toMatch(`https://engine.test/v1/approvals/${id}?token=`)
  await engine.complete(lease)
  const { rowsWritten } = await engine.costOf(async () => {
    await anonymous(engine, link, { method: 'HEAD' })
    expect(await shown(engine, `${link}&choice=0`)).toBe('[Approve][Deny]')
  })
  expect(rowsWritten).toBe(0)
  const [first, second] = await Promise.all([click(engine, link, 1), click(engine, link, 0)])
  expect([first.status, new URL(second.headers.get('location'), link).href]).toEqual([303, link])
  expect((await engine.run(id)).output).toEqual({ choice: 'Deny' })
  expect(await shown(engine, link)).toBe('Decided: Deny')
})

test('a choice made before the wait opens is kept for it alone', async () => {
  const steps = [task('ask'), wait('before', { on_timeout: 'continue' }), wait('ok', { accept_parked: false })]
  const { engine, id, lease, link } = await asked({ steps, output: ['${steps.before.status}', '${steps.ok.output}'] })
  await click(engine, link, 0)
  await click(engine, link, 1)
  expect(await shown(engine, link)).toBe('Decided: Approve')
  engine.restart()
  await engine.complete(lease)
  await engine.advance(HOUR + SECOND)
  expect((await engine.run(id)).output).toEqual(['timed_out', { choice: 'Approve' }])
})

test("a link is for its own round's wait, and still says what was decided hundreds of rounds later", async () => {
  const { engine, id, lease, link } = await asked([
    loop('turns', sequence('turn', [task('ask'), wait('ok')]), { max_iterations: 400 }),
  ])
  await engine.complete(lease)
  await click(engine, link, 1)
  for (const _ of range(300)) {
    await engine.complete(await engine.lease())
    await engine.signal(id)
  }
  await engine.complete(await engine.lease())
  engine.restart()
  await click(engine, link, 0)
  expect(await shown(engine, link)).toBe('Decided: Deny')
  expect((await engine.detail(id)).waits).toMatchObject([{ step_key: 'turns[301]/turn/ok' }])
})

test('each item has its own link, and a step can name the waits around it but not those in other items', async () => {
  const engine = newEngine(PUBLIC_URL)
  const each = foreach('each', sequence('one', [task('ask'), wait('ok')]), { concurrency: 2 })
  const id = await engine.launch([task('top'), each, wait('last')], [1, 2])
  const top = await engine.lease()
  expect(top.approvals.waits).toEqual({ last: 'last' })
  await engine.complete(top)
  const leases = await engine.claim()
  for (const lease of leases) await engine.complete(lease)
  await click(engine, linkOf(leases[1]), 0)
  expect((await engine.detail(id)).waits).toMatchObject([{ step_key: 'each[0]/ok' }])
  await click(engine, linkOf(leases[0], 'last'), 0)
  await click(engine, linkOf(leases[0]), 0)
  expect((await engine.run(id)).status).toBe('succeeded')
})

const RACE = [
  task('ask'),
  parallel('race', [wait('ok'), wait('stop', { event: 'stop' })], { ends_with: ['stop'] }),
  wait('on'),
]

test.each([
  { name: 'timed out', act: (engine) => engine.advance(HOUR + SECOND), says: /time for an answer ran out/ },
  { name: 'was cancelled', act: (engine, id) => engine.control(id, 'cancel'), says: /was stopped/ },
  { name: 'lost a race', steps: RACE, act: (engine, id) => engine.signal(id, { event: 'stop' }), says: /was stopped/ },
  {
    name: 'was skipped',
    steps: [task('ask'), wait('ok', { when: when('run.run_id', 'eq', '') }), wait('on')],
    says: /was stopped/,
  },
  {
    name: 'was never reached',
    steps: [task('ask'), { id: 'no', kind: 'fail', message: 'no' }, wait('ok')],
    says: /was stopped/,
  },
  {
    name: 'took a signal',
    act: (engine, id) => engine.signal(id, { payload: { choice: 'hush' } }),
    says: /^This has been answered in another way.$/,
  },
])('a wait that $name says so, and a click changes nothing', async ({ steps, act, says }) => {
  const { engine, id, lease, link } = await asked(steps)
  await engine.complete(lease)
  await act?.(engine, id)
  const before = await engine.journal(id)
  await click(engine, link, 0)
  expect(await shown(engine, link)).toMatch(says)
  expect(await engine.journal(id)).toEqual(before)
})

test('a link that is altered, or whose run is erased, shows nothing and decides nothing', async () => {
  const { engine, id, lease, link } = await asked()
  const other = await engine.launch(ASK_AND_WAIT)
  const { token } = await engine.post(`/runs/${id}/tokens`, { allow: ['signal:go'] })
  const forged = signToken('a guess', { step_key: 'ok', ...ASKING })
  const pages = new Set()
  const refused = async (bad) => {
    expect((await click(engine, bad, 0)).status).toBe(403)
    const page = await anonymous(engine, bad)
    pages.add(`${page.status} ${await page.text()}`)
  }
  const { url } = lease.approvals
  for (const bad of [url, link.slice(0, -1), `${url}?token=${forged}`, `${url}?token=${token}`]) await refused(bad)
  for (const runId of [other, `run_${'0'.repeat(32)}`, 'nonsense']) await refused(link.replace(id, runId))
  for (const position of ['2', '-1', '', 'Approve']) expect((await click(engine, link, position)).status).toBe(400)
  expect(await shown(engine, link)).toBe('[Approve][Deny]')
  await engine.control(id, 'cancel')
  await engine.delete(`/runs/${id}`)
  await refused(link)
  expect([...pages]).toEqual([expect.stringMatching(/^403 .*This link is not valid/s)])
})

describe('ctx.approvalLink', () => {
  test.each([
    [{ question: ' ', choices: ['a'] }, 'question must be text of 1 to 2000 bytes'],
    [{ question: 'é'.repeat(1_001), choices: ['a'] }, 'question must be text'],
    [{ question: 'q', choices: [] }, 'choices must be a list of 1 to 10'],
    [{ question: 'q', choices: range(11).map(String) }, 'choices must be a list'],
    [{ question: 'q', choices: [1] }, 'each choice must be text'],
    [{ question: 'q', choices: ['a', 'a'] }, 'choices must all differ'],
  ])('refuses bad options: %#', async (options, message) => {
    const { lease } = await asked()
    expect(() => linkOf(lease, 'ok', options)).toThrow(message)
  })

  test.each([{}, { STEPWARD_PUBLIC_URL: 'engine.test' }])(
    'with the variables %j says what to set',
    async (variables) => {
      const engine = newEngine(variables)
      await engine.launch(ASK_AND_WAIT)
      const lease = await engine.lease()
      expect(() => linkOf(lease)).toThrow('STEPWARD_PUBLIC_URL')
    },
  )

  test.each([
    { fields: { pool: 'vendor' }, may: false },
    { fields: { pool: 'ours', approval_links: true }, may: true },
    { fields: { approval_links: false }, may: false },
  ])('in a step with $fields is allowed: $may', async ({ fields, may }) => {
    const engine = newEngine(PUBLIC_URL)
    await engine.launch([task('ask', fields), wait('ok')])
    const lease = await engine.lease({ pools: [fields.pool ?? 'default'] })
    expect(Object.keys(lease.approvals)).toEqual(may ? ['url', 'key', 'waits'] : ['url'])
    if (!may) expect(() => linkOf(lease)).toThrow('approvalLinks: true')
  })

  const refund = (mail) =>
    workflow({ id: 'refund' })
      .step('ask', (ctx) => void mail.push(ctx.approvalLink('ok', ASKING)), { pool: 'mail', approvalLinks: true })
      .waitFor('ok', { event: 'approved', key: '${run.run_id}', timeoutMs: DAY })
      .output('${steps.ok.output.choice}')

  test.each(['at_least_once', 'at_most_once'])('a wait id that is mistyped fails an %s step', async (effect) => {
    const flow = workflow({ id: 'typo' })
      .step('ask', (ctx) => ctx.approvalLink('okay', ASKING), { effect })
      .waitFor('ok', { event: 'approved', key: 'k', timeoutMs: DAY })
    const { client } = await createTestEngine({ workflows: [flow], worker: { onStepFailure() {} } })
    await expect(client.runs.startAndWait(flow)).rejects.toThrow(
      'ask made no wait "okay", and the waits that it can name are: ok.',
    )
  })

  test('works in the test kit', async () => {
    const mail = []
    const flow = refund(mail)
    const engine = await createTestEngine({ workflows: [flow] })
    const { run_id } = await engine.client.runs.start(flow)
    await engine.advance()
    await expect(engine.choose(mail[0], 'Maybe')).rejects.toThrow('it has Approve, Deny')
    await engine.choose(mail[0], 'Approve')
    expect((await engine.client.runs.wait(run_id)).output).toBe('Approve')
  })

  test("works in the engine's Worker", async () => {
    const mail = []
    const engine = engineWith([refund(mail)], { pools: ['mail'] })
    engine.world.deploy(PUBLIC_URL)
    const id = await engine.start('refund')
    await engine.advance(SECOND)
    await click(engine, mail[0], 1)
    expect((await engine.run(id)).output).toBe('Deny')
  })
})
