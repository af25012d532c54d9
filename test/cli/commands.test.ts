import { createHmac } from 'node:crypto'
import { afterAll, expect, test } from 'vitest'
import { startTestEngine } from '../support/engine.ts'
import { makeProject } from './project.ts'

const PATIENCE = { timeout: 20_000 }

const engine = await startTestEngine()
afterAll(() => engine.stop())
const { env, write, stepward, succeed, json, spawn } = await makeProject()
Object.assign(env, { STEPWARD_URL: engine.url, STEPWARD_KEY: engine.key })

write(
  'flows.ts',
  `import { workflow } from 'stepward'
  export const echo = workflow({ id: 'echo' })
    .step('say', (_, input) => {
      if (input.fail) throw new Error(input.fail)
      return input
    })
    .output('\${steps.say.output}')
  export const gate = workflow({ id: 'gate' })
    .waitFor('open', { event: 'opened', key: '\${input}', timeoutMs: 600_000 })
    .output('\${steps.open.output}')`,
)
await spawn('worker flows.ts').printed(/Serving echo v1, gate v1/)

const start = async (definition_id, input, correlation = {}) =>
  (await engine.api.post('/runs', { definition_id, input, correlation })).run_id
const resultOf = (runId) => engine.api.get(`/runs/${runId}/result?wait_ms=30000`)
const untilListed = (query, count) =>
  expect.poll(async () => (await engine.api.get(`/runs?${query}`)).runs.length, PATIENCE).toBe(count)

test('run --wait shows progress on standard error and only the output on standard output', async () => {
  const { code, stdout, stderr } = await stepward('run echo --wait --input {"n":0}')
  expect([code, JSON.parse(stdout)]).toEqual([0, { n: 0 }])
  expect(stderr).toMatch(/running +say\n.*succeeded +say +\{"n":0\}\n.*succeeded +run\n$/)
})

test('input comes from a YAML file saved on Windows, or from standard input', async () => {
  write('input.yaml', '\ufeffname: Zoë\r\nnote: |\r\n  two\r\n  lines\r\n')
  expect((await json('run echo --wait --input @input.yaml')).output).toEqual({ name: 'Zoë', note: 'two\nlines\n' })
  expect(JSON.parse(await succeed('run echo --wait --input @-', { input: '\ufeff[1]\r\n' }))).toEqual([1])
})

test('a run is started, shown, paused, resumed, signalled and watched', async () => {
  const runId = await succeed('run gate --input "a" --version 1 --correlation session_id=s=1')
  expect(await succeed(`show ${runId}`)).toMatch(/status +running\nwaiting +.*opened[\s\S]*session_id +s=1/)
  expect(await succeed(`pause ${runId}`)).toBe(`${runId} paused`)
  expect(await succeed(`resume ${runId}`)).toBe(`${runId} running`)
  const watching = spawn(`watch ${runId} --json`)
  await watching.printed(/run_started/)
  expect(await succeed(`signal ${runId} opened --payload 7 --event-id e1`)).toBe('delivered e1')
  expect(await watching.exited).toBe(0)
  const events = watching.output().trim().split('\n').map(JSON.parse)
  expect(events).toEqual((await engine.api.get(`/runs/${runId}/events`)).events)
  expect((await resultOf(runId)).output).toBe(7)
})

test('publish reaches the run that waits on the key', async () => {
  const runId = await start('gate', 'b')
  await succeed('publish opened b --payload "yes"')
  expect((await resultOf(runId)).output).toBe('yes')
})

test('a failed run exits 1, and retry settles its step by hand', async () => {
  const failed = await stepward('run echo --wait --json --input {"fail":"broken"}')
  const run = JSON.parse(failed.stdout)
  expect([failed.code, run.status]).toEqual([1, 'failed'])
  expect(await succeed(`retry ${run.run_id} --wait --outputs {"say":"settled"}`)).toBe('"settled"')
})

test("users' text cannot steer the terminal, and --json keeps it whole", async () => {
  const text = 'a\u001b[2J\u009b31m\u0007\r\n\u202eb'
  const runId = await start('echo', { fail: text }, { request_id: 'escapes', thread_id: 'x\u001b[0m' })
  await untilListed('request_id=escapes&status=failed', 1)
  for (const line of [`show ${runId}`, `watch ${runId}`, 'runs --correlation request_id=escapes', [text]]) {
    const { stdout, stderr } = await stepward(line)
    expect(stdout + stderr).toContain('a\\u001b[2J\\u009b31m')
    expect((stdout + stderr).replaceAll('\n', '')).not.toMatch(/[\p{Cc}\u202e]/u)
  }
  const stdout = await succeed(`show ${runId} --json`)
  expect(stdout.replaceAll('\n', '')).not.toMatch(/[\p{Cc}\u202e]/u)
  expect(JSON.parse(stdout).run.input.fail).toBe(text)
})

test('runs are paged, cancelled in bulk and erased by user', async () => {
  const ids = []
  for (const key of ['x', 'y', 'z']) ids.push(await start('gate', key, { user_id: 'u1' }))
  const bystander = await start('gate', 'other', { user_id: 'u2' })
  await untilListed('user_id=u1', 3)
  const first = await stepward('runs --correlation user_id=u1 --since 1h --limit 2')
  expect(first.stdout).toMatch(/^RUN +DEFINITION +STATUS +AGE +NOTE\n(\S+ +gate v1 +running .*\n){2}$/)
  const [more] = first.stderr.match(/--cursor \S+/)
  expect((await json(`runs --correlation user_id=u1 ${more}`)).runs).toHaveLength(1)

  expect(await succeed(`cancel ${ids[0]}`)).toBe(`${ids[0]} cancelled`)
  expect(await stepward('erase --user u1')).toMatchObject({ code: 5, stdout: 'Erased 1 run\n' })
  const { runs } = await json('cancel --all --status running --correlation user_id=u1')
  expect(runs.map((run) => run.run_id).sort()).toEqual(ids.slice(1).sort())
  expect(await succeed(`erase ${ids[1]}`)).toBe('Erased 1 run')
  expect((await engine.api.get(`/runs/${bystander}`)).run.status).toBe('running')
})

test('push stores all or nothing, and rollback moves the current version', async () => {
  const nap = (ms) => JSON.stringify({ id: 'nap', body: { steps: [{ id: 'a', kind: 'sleep', ms }] } })
  for (const ms of [1, 2, -1]) write(`nap${ms}.json`, nap(ms))
  expect((await stepward('push nap2.json nap-1.json --project side')).code).toBe(2)
  expect(await succeed('push nap1.json nap2.json --project side')).toBe('nap v1\nnap v2')
  await succeed('rollback nap 1 --project side')
  expect(await succeed('definitions', { env: { STEPWARD_PROJECT: 'side' } })).toMatch(/nap +1 \(current\)/)
})

test('a key is made, used within its scope, listed and revoked', async () => {
  const asReader = { env: { STEPWARD_KEY: await succeed('keys create --scopes read --expires 1d') } }
  await succeed('runs', asReader)
  expect((await stepward('run echo', asReader)).code).toBe(4)
  const [, keyId] = (await succeed('keys')).match(/\n(\S+) .* read$/)
  await succeed(`keys revoke ${keyId}`)
  expect((await engine.api.get('/keys')).keys).toEqual([])
})

test('a hook takes its secret from the environment and answers at the printed URL', async () => {
  write('hook.yaml', 'verify: { scheme: github }\nstart:\n  definition_id: echo\n')
  const secret = 'a-secret-for-this-test'
  const url = await succeed('hooks put pushes hook.yaml --secret-env HOOK', { env: { HOOK: secret } })
  const headers = {
    'content-type': 'application/json',
    'x-github-delivery': 'd1',
    'x-hub-signature-256': `sha256=${createHmac('sha256', secret).update('{}').digest('hex')}`,
  }
  expect((await fetch(url, { method: 'POST', headers, body: '{}' })).status).toBe(200)
  expect(await succeed('hooks')).toMatch(/pushes +github .* starts echo/)
  expect(await succeed('hooks deliveries pushes')).toMatch(/started .*run_/)
  await succeed('hooks delete pushes')
  expect((await engine.api.get('/hooks')).hooks).toEqual([])
})

test('a schedule is made, paused, resumed and deleted', async () => {
  const put = ['schedules', 'put', 'leap', '--definition', 'echo', '--cron', '0 12 29 2 *', '--time-zone', 'UTC']
  expect(await succeed(put)).toMatch(/leap +echo .* \d{4}-02-29T12:00:00/)
  await succeed('schedules pause leap')
  expect(await succeed('schedules')).toMatch(/leap .* paused/)
  expect((await json('schedules resume leap')).paused).toBe(false)
  await succeed('schedules delete leap')
  expect((await engine.api.get('/schedules')).schedules).toEqual([])
})

write('zip.yaml', 'name: a\nzip: 02134')
write('zip-hook.yaml', 'verify: { scheme: github }\nstart: { definition_id: echo, input: 02134 }')
write('live.yaml', 'id: nap\nproject: live\nbody: { steps: [{ id: a, kind: sleep, ms: 1 }] }')
write('live-hook.yaml', 'project: live\nverify: { scheme: github, secret: s }\nstart: { definition_id: echo }')

test.each([
  { line: 'run echo --input @zip.yaml', code: 2, says: 'zip.yaml:2:6: error: 02134 would be read as 2134' },
  { line: 'hooks put zip zip-hook.yaml', code: 2, says: 'zip-hook.yaml:2:38: error: 02134 would be read' },
  { line: 'push live.yaml --project trial', code: 2, says: 'names the project live, but --project is trial' },
  { line: 'hooks put a live-hook.yaml --project trial', code: 2, says: 'names the project live' },
  { line: 'cancel --all --definition a --definition b', code: 2, says: 'given twice' },
  { line: 'runs --correlation user_id=1 --correlation user_id=2', code: 2, says: 'given twice' },
  { line: 'runs --status done', code: 2, says: 'one of running, succeeded' },
  { line: 'retry run_1 --max-cost-usd 1,50', code: 2, says: 'such as 2.50' },
  { line: ['erase', '--user', 'u2', '--url', ''], code: 2, says: 'An argument is empty' },
  { line: 'runs --limit many', code: 2, says: 'whole number' },
  { line: 'run echo --input {n:1}', code: 2, says: '--input:1:2: error: This is not valid JSON' },
  { line: 'run echo --input 9007199254740993', code: 2, says: 'Send it as a string' },
  { line: ['show', ''], code: 2, says: 'An argument is empty' },
  { line: 'cancel --all', code: 2, says: 'at least one filter' },
  { line: 'cancel --all --correlation user_id=', code: 2, says: 'at least one filter' },
  { line: 'worker nap1.json', code: 2, says: 'use stepward push' },
  { line: 'run absent --json', code: 3, says: '{"error":"not_found"' },
  { line: 'runs', env: { STEPWARD_KEY: 'wrong' }, code: 4, says: 'Check STEPWARD_KEY' },
  { line: 'worker flows.ts', env: { STEPWARD_KEY: 'wrong' }, code: 4, says: 'Check STEPWARD_KEY' },
])('$line exits $code', async ({ line, env, code, says }) => {
  expect(await stepward(line, { env })).toEqual({ code, stdout: '', stderr: expect.stringContaining(says) })
})

test('migrate moves one run or many to the current version, and names what does not fit', async () => {
  const put = (...ids) =>
    engine.api.post('/definitions', {
      id: 'naps',
      body: { steps: ids.map((id) => ({ id, kind: 'sleep', ms: 600_000 })) },
    })
  await put('nap')
  const [one, other] = [await start('naps'), await start('naps')]
  await put('early', 'rest')
  expect(await stepward(`migrate ${one}`)).toMatchObject({
    code: 5,
    stderr: expect.stringContaining('nap is under way'),
  })
  const printed = async (line) => (await stepward(`migrate ${line} --rename nap=rest`)).stdout
  expect(await printed(`${one} --dry-run`)).toBe(`${one} would move from v1 to v2, skipping early\n`)
  expect(await printed(one)).toBe(`${one} moved from v1 to v2, skipping early\n`)
  await untilListed('definition_id=naps', 2)
  expect(await printed('--all --definition naps --from-version 1')).toBe(
    `${other} moved from v1 to v2, skipping early\n`,
  )
})

test('whoami and projects say what the key reaches', async () => {
  const { key } = await engine.api.post('/keys', { project: 'blog', scopes: ['read'] })
  const asKey = { env: { STEPWARD_KEY: key } }
  expect(await succeed('whoami', asKey)).toMatch(/for the project blog\nScopes: read/)
  expect(await succeed('projects', asKey)).toMatch(/^PROJECT\nblog\s*$/)
})
