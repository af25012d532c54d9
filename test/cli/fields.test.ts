import { createHmac } from 'node:crypto'
import { afterAll, expect, test } from 'vitest'
import { startTestEngine } from '../support/engine.ts'
import { runStates } from '../support/run-states.ts'
import { makeProject } from './project.ts'

const engine = await startTestEngine()
afterAll(() => engine.stop())
const { api } = engine
const states = runStates(api)
const { env, write, stepward, succeed, json } = await makeProject()
Object.assign(env, { STEPWARD_URL: engine.url, STEPWARD_KEY: engine.key })

test('no input counts as {}, and null stays null', async () => {
  const steps = [{ id: 'nap', kind: 'sleep', ms: 0 }]
  await api.post('/definitions', { id: 'bare', body: { steps, output: { got: '${input}' } } })
  expect((await json('run bare --wait --input null')).output).toEqual({ got: null })
  expect((await json('run bare --wait')).output).toEqual({ got: {} })
})

test('a start and a schedule take a priority and a fairness key', async () => {
  await api.post('/definitions', { id: 'ranked', body: { steps: [{ id: 'nap', kind: 'sleep', ms: 0 }] } })
  const options = '--priority -5 --fairness-key acme'
  expect(await succeed(`show ${await succeed(`run ranked ${options}`)}`)).toMatch(/priority +-5\nfairness key +acme\n/)
  const schedule = await json(`schedules put ranked --definition ranked --cron @yearly ${options}`)
  expect(schedule).toMatchObject({ priority: -5, fairness_key: 'acme' })
  expect((await stepward('run ranked --priority 101')).stderr).toMatch(/--priority.*from -100 to 100/)
})

test('runs are tagged, and listed, counted and cancelled by filter', async () => {
  await api.post('/definitions', { id: 'tagged', body: { steps: [{ id: 'nap', kind: 'sleep', ms: 600_000 }] } })
  const id = await succeed('run tagged --tag order=A=1 --tag shop=eu --idempotency-key first')
  await api.post('/runs', { definition_id: 'tagged', tags: { shop: 'eu' } })
  const [listed, counted, shown, schedule, unfiltered] = await Promise.all([
    succeed(
      `runs --tag order=A=1 --id ${id.slice(0, 12)} --idempotency-key first --waiting-on sleep,event --version 1`,
    ),
    stepward('runs --tag shop=eu --status running,failed --root-only --oldest-first --limit 1 --count'),
    succeed(`show ${id}`),
    json('schedules put tagged --definition tagged --cron @yearly --tag job=yearly'),
    stepward('cancel --all --oldest-first'),
  ])
  expect(listed).toMatch(new RegExp(`TAGS.*\\n${id}.*order=A=1 shop=eu.*$`))
  expect([counted.stdout, counted.stderr]).toEqual([
    expect.stringContaining(id),
    expect.stringContaining('2 runs in all'),
  ])
  expect([shown, schedule.tags]).toEqual([expect.stringMatching(/tags +order=A=1 shop=eu/), { job: 'yearly' }])
  expect(unfiltered.stderr).toContain('at least one filter')
  expect((await json('cancel --all --tag order=A=1 --version 1')).runs).toMatchObject([{ run_id: id }])
})

test('the deliveries of a hook are debounced, and what their run spends shows under its budget', async () => {
  const limits = {
    debounce: { key: '${input.customer}', period_ms: 600_000 },
    budget: { key: '${input.customer}', max_usd: 2.5, per_ms: 86_400_000 },
  }
  const steps = [{ id: 'ask', kind: 'task', pool: 'metered' }]
  await api.post('/definitions', { id: 'merged', body: { steps, limits } })
  const verify = { scheme: 'token', secret: 'a-token' }
  await api.put('/hooks/merged', { verify, start: { definition_id: 'merged' } })
  const deliver = async (n) => {
    const request = {
      method: 'POST',
      body: JSON.stringify({ customer: 'acme', n }),
    }
    return (await (await fetch(`${engine.url}/v1/hooks/default/merged?token=a-token`, request)).json()).run_id
  }
  const ids = [...new Set(await Promise.all(Array.from({ length: 100 }, (_, n) => deliver(n))))]
  expect(ids).toHaveLength(1)
  expect(await succeed(`show ${ids[0]}`)).toMatch(/Debounced.*acme: \$2.50* per 1d\nstarts +100\n/s)

  await api.post('/definitions', { id: 'metered', body: { steps, limits: { budget: limits.budget } } })
  await api.post('/runs', { definition_id: 'metered', input: { customer: 'acme' } })
  const { leases } = await api.post('/steps/claim', { worker_id: 'w', pools: ['metered'], wait_ms: 20_000 })
  await api.post(`/steps/${leases[0].lease_id}/complete`, { usage: { cost_usd: 3 } })
  await expect
    .poll(() => succeed('budget acme'), { timeout: 20_000 })
    .toMatch(/^\$3.* of \$2.5.* in the last 1d\nIts runs fail until/)
})

test('a retry of a refunded order needs --keep-events, alone and by filter', async () => {
  const [one, other] = [await states.refunded('refunded'), await states.refunded('refunded')]
  expect(await stepward(`retry ${one}`)).toMatchObject({ code: 5, stderr: expect.stringContaining('--keep-events') })
  expect((await json(`retry ${one} --keep-events`)).retry_of).toBe(one)
  const failed = async () => (await api.get(`/runs?root_run_id=${other}&status=failed`)).runs
  await expect.poll(failed, { timeout: 20_000 }).toHaveLength(1)
  expect((await stepward(`retry --all --root ${other}`)).code).toBe(5)
  const { runs } = await json(`retry --all --root ${other} --keep-events --max-cost-usd 2.50`)
  expect(runs).toMatchObject([{ retry_of: other, max_cost_usd: 2.5 }])
})

test('a dry run of a retry lists the steps, and says that it would be refused', async () => {
  const id = await states.refunded('previewed')
  const { code, stdout, stderr } = await stepward(`retry ${id} --dry-run --failed-items`)
  expect([code, stderr]).toEqual([5, expect.stringMatching(/would be refused.*--keep-events/)])
  expect(stdout).toMatch(/Keeps: 1\n.*Repeats: 2\n.*Undone: 1\n.*In doubt: 0/s)
  expect((await json(`retry ${id} --dry-run --keep-events`)).undone).toHaveLength(1)
})

test('a retry shows what was spent before it, or takes a new ceiling', async () => {
  const shared = await succeed(`retry ${await states.spent('spent')}`)
  expect(await succeed(`show ${shared}`)).toMatch(/earlier cost +\$0\.25\nceiling +\$1\n/)
  expect((await json(`retry ${await states.spent('spent')} --max-cost-usd 3`)).max_cost_usd).toBe(3)
})

test("a child's step in doubt is shown on the root, and warned of at its end", async () => {
  const { root, child } = await states.inDoubt('doubt')
  const sentence = `pay/charge (in ${child}) may have had its effect, and refund did not run`
  expect((await succeed(`show ${root}`)).replace(/ +/g, ' ')).toContain(`in_doubt ${sentence}`)
  expect((await stepward(`watch ${root}`)).stderr).toContain(`warning: ${sentence}`)
})

test('a parent shows what its children wait for, by keys that a signal takes', async () => {
  const wait = { id: 'approve', kind: 'wait_event', event: 'ok', key: 'k', timeout_ms: 600_000 }
  await api.post('/definitions', { id: 'review', body: { steps: [wait] } })
  const branches = [
    { id: 'ask', kind: 'subworkflow', definition: 'review' },
    { id: 'work', kind: 'task' },
  ]
  await api.post('/definitions', { id: 'reviewed', body: { steps: [{ id: 'p', kind: 'parallel', branches }] } })
  const runId = await succeed('run reviewed')
  expect(await succeed(`show ${runId}`)).toMatch(
    /also waiting +Waiting for the child.*p\/ask +run_\w+ +running +Waiting for the event ok.*p\/ask\/approve +ok/s,
  )
  expect(await succeed(`signal ${runId} ok --step-key p/ask/approve`)).toContain('delivered')
})

test('outputs are marked as settled, and are not dropped in silence if someone else retried first', async () => {
  const runId = await states.thrown('settled')
  const retryWith = (text) => ['retry', runId, '--outputs', JSON.stringify({ call: text })]
  const retry = await succeed(retryWith('theirs'))
  expect(await succeed(retryWith('theirs'))).toBe(retry)
  expect((await stepward(retryWith('mine'))).stderr).toContain('already been retried')
  expect(await succeed(`show ${retry}`)).toMatch(/call +0 +settled by hand/)
})

test('a cost that lacks a price says so', async () => {
  const runId = await states.unpriced('unpriced')
  const shown = await succeed(`show ${runId}`)
  expect(shown).toMatch(/cost +at least \$0\.25: .*home-made.* has no price/)
  expect(shown).toMatch(/ask +0 +succeeded .* \$0\.25\+/)
  expect((await stepward(`watch ${runId}`)).stderr).toMatch(/warning: .*leaves out .*home-made/)
})

test('a scheduled run shows its tick', async () => {
  expect(await succeed(`show ${await states.scheduled('ticking')}`)).toMatch(
    /scheduled +\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ/,
  )
})

test('a loop that ran out says so', async () => {
  expect(await succeed(`show ${await states.exhausted('pages')}`)).toContain('The loop poll ran out of rounds')
})

test('push names the runs that it strands, and show the version that they need', async () => {
  const document = (input) => ({ id: 'moved', body: { steps: [{ id: 'charge', kind: 'task', input }] } })
  await api.post('/definitions', document({ dollars: 5 }))
  const { run_id } = await api.post('/runs', { definition_id: 'moved' })
  await expect.poll(async () => (await api.get('/runs?definition_id=moved')).runs, { timeout: 20_000 }).toHaveLength(1)
  write('moved.json', JSON.stringify(document({ cents: 500 })))
  const { code, stdout, stderr } = await stepward('push moved.json')
  expect([code, stdout]).toEqual([0, 'moved v2\n'])
  expect(stderr).toMatch(new RegExp(`warning: .*charge.*\nwarning: Live runs of v1: ${run_id}\n`))
  expect(await succeed(`show ${run_id}`)).toMatch(/needs +a worker that serves v1/)
})

test("show prints a failure's stack, code and cause, as text", async () => {
  expect(await succeed(`show ${await states.thrown('thrown')}`)).toContain(
    [
      'call, attempt 0: fetch failed',
      '  stack:',
      '    TypeError: fetch failed',
      '        at call (flow.ts:3:9)',
      '  cause:',
      '    message: refused <b>\\u001b[2J',
      '    code: ECONNREFUSED',
    ].join('\n'),
  )
})

test('a key is limited to definitions and pools', async () => {
  await succeed('keys create --scopes worker --definitions a,b --pools gpu')
  expect(await succeed('keys')).toMatch(/ a,b +gpu +worker$/)
})

test("an event published for a user goes with that user's data", async () => {
  await succeed('publish paid erased --user u9')
  await succeed('erase --user u9')
  const steps = [{ id: 'wait', kind: 'wait_event', event: 'paid', key: 'erased', timeout_ms: 2_000 }]
  await api.post('/definitions', { id: 'late', body: { steps } })
  expect(JSON.parse((await stepward('run late --wait --json')).stdout).error_code).toBe('wait_timed_out')
})

test('a hook holds two secrets, and lists the deliveries that it could not use', async () => {
  write('hook.yaml', 'verify: { scheme: github }\nevent: pushed\nkey: ${body.absent.id}\n')
  const put = 'hooks put turning hook.yaml --secret-env NEW --previous-secret-env OLD'
  const url = await succeed(put, { env: { NEW: 'the-new-secret', OLD: 'the-old-secret' } })
  const headers = {
    'content-type': 'application/json',
    'x-github-delivery': 'd7',
    'x-hub-signature-256': `sha256=${createHmac('sha256', 'the-old-secret').update('{}').digest('hex')}`,
  }
  expect((await fetch(url, { method: 'POST', headers, body: '{}' })).status).toBe(200)
  expect(await succeed('hooks')).toMatch(/turning +github \(rotating\)[\s\S]*could not use:\n.* d7 +\S/)
})
