import { readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest'
import { RetryableError, workflow } from '../../src/sdk/index.ts'
import { button, expectAccessible, setStage } from '../dashboard/browser.ts'
import { HOUR } from '../engine/nodes.ts'
import { CHROMIUM } from '../support/chromium.ts'
import { ROOT } from '../support/files.ts'

const PUBLIC_URL = 'https://engine.example'
const MARKUP = '<img src=x onerror="alert(1)"></h1><script>alert(2)</script> &amp; "q"'

/** A body writes its first half, then waits here for the test. */
const gates = new Map()
const gateOf = (runId) => gates.get(runId) ?? gates.set(runId, Promise.withResolvers()).get(runId)

const talk = workflow({ id: 'talk' })
  .agent(
    'answer',
    async (ctx) => {
      if (ctx.attempt === 0) {
        ctx.stream.write('a false start')
        throw new RetryableError('again')
      }
      ctx.stream.write({ type: 'text-delta', delta: MARKUP })
      await gateOf(ctx.runId).promise
      ctx.stream.write({ type: 'text-delta', delta: ' and the rest' })
      ctx.stream.write({ type: 'finish' })
    },
    { retry: { maxAttempts: 2, initialMs: 0 } },
  )
  .waitFor('thanks', { event: 'thanks', key: '${run.run_id}', timeoutMs: HOUR })
  .output('${steps.thanks.output}')

const refund = workflow({ id: 'refund' })
  .step('ask', (ctx) => ctx.stream.write(ctx.approvalLink('ok', { question: MARKUP, choices: ['<b>Yes</b>', 'No'] })))
  .waitFor('ok', { event: 'approved', key: '${run.run_id}', timeoutMs: HOUR })
  .output('${steps.ok.output}')

describe.skipIf(!CHROMIUM)('in Chromium, against workerd', () => {
  const stage = {}
  /** Another origin, with an empty page and the built SDK. */
  const site = createServer(({ url }, response) => {
    const isScript = /^\/[\w/-]+\.js$/.test(url)
    response.setHeader('content-type', isScript ? 'text/javascript' : 'text/html')
    response.end(isScript ? readFileSync(join(ROOT, 'dist', url)) : '<!doctype html>')
  })
  beforeAll(async () => {
    Object.assign(stage, await setStage({ variables: { STEPWARD_PUBLIC_URL: PUBLIC_URL } }))
    await stage.serve(talk, refund)
    await new Promise((resolve) => site.listen(0, '127.0.0.1', resolve))
  })
  afterEach(async () => {
    await stage.closePages()
    expect([stage.faults.splice(0), stage.engine.logs]).toEqual([[], []])
  })
  afterAll(async () => {
    site.close()
    await stage.stop()
  })

  async function onSite(allow) {
    const { run_id } = await stage.client.runs.start(talk)
    const { token } = await stage.client.runs.createToken(run_id, { allow })
    const page = await stage.newPage()
    await page.goto(`http://127.0.0.1:${site.address().port}/`)
    await page.exposeFunction('goOn', () => gateOf(run_id).resolve())
    // As text, because the test runner would rewrite a function's `import`.
    const given = JSON.stringify({ url: stage.engine.url, token, runId: run_id, key: stage.engine.key })
    return { run_id, run: (code) => page.evaluate(`(async ({ url, token, runId, key }) => { ${code} })(${given})`) }
  }

  test('a page of another origin follows and signals a run with only a URL and a token', async () => {
    const { run } = await onSite(['stream', 'result', 'signal:thanks'])
    const seen = await run(`
      const { RunClient, validChunks } = await import('/browser.js')
      const run = new RunClient({ url, token })
      const events = []
      for await (const event of run.stream()) {
        events.push(event)
        if (event.id === 3) await goOn()
        if (event.chunk?.type === 'finish') await run.signal({ event: 'thanks', payload: 'ta' })
      }
      const refused = await run.cancel().catch((error) => error.status)
      const withKey = await fetch(url + '/v1/api/runs/' + runId, { headers: { authorization: 'Bearer ' + key } }).catch(() => 'blocked')
      return { text: validChunks(events).map(({ chunk }) => chunk.delta).join(''), output: (await run.wait()).output, refused, withKey }`)
    expect(seen).toEqual({ text: `${MARKUP} and the rest`, output: 'ta', refused: 403, withKey: 'blocked' })
  })

  test('a plain EventSource gets each event once, and stops by itself after the end', async () => {
    const { run, run_id } = await onSite(['stream'])
    await stage.client.runs.signal(run_id, { event: 'thanks' })
    const seen = await run(`
      const source = new EventSource(url + '/v1/api/runs/' + runId + '/stream?token=' + token)
      const seen = []
      for (const name of ['chunk', 'reset', 'end'])
        source.addEventListener(name, ({ lastEventId }) => seen.push(name + ' ' + lastEventId) === 3 && goOn())
      await new Promise((resolve) => { source.onerror = () => source.readyState === EventSource.CLOSED && resolve() })
      return seen`)
    expect(seen).toEqual(['chunk 1', 'reset 2', 'chunk 3', 'chunk 4', 'chunk 5', 'end 5'])
  })

  test('an EventSource also stops after a stream with no events, and after the journal', async () => {
    const { run, run_id } = await onSite(['stream', 'progress'])
    gateOf(run_id).resolve()
    await stage.client.runs.signal(run_id, { event: 'thanks' })
    await stage.client.runs.wait(run_id)
    const ends = await run(`
      const count = (path, name) => new Promise((resolve) => {
        const source = new EventSource(url + '/v1/api/runs/' + runId + path + 'token=' + token)
        let times = 0
        source.addEventListener(name, () => ++times > 1 && resolve(times))
        source.onerror = () => source.readyState === EventSource.CLOSED && resolve(times)
      })
      return Promise.all([count('/stream?after=5&', 'end'), count('/events?', 'run_ended')])`)
    expect(ends).toEqual([1, 1])
  })

  test('the approval page keeps text as text, needs no script, and takes one choice from two open tabs', async () => {
    const { run_id } = await stage.client.runs.start(refund)
    const { value } = await stage.client.runs.stream(run_id).next()
    const link = value.chunk.replace(PUBLIC_URL, stage.engine.url)
    const [first, second] = [
      await stage.newPage({ javaScriptEnabled: false }),
      await stage.newPage({ viewport: { width: 360, height: 640 } }),
    ]
    const answer = await first.goto(link)
    await second.goto(link)
    expect(answer.headers()).toMatchObject({
      'referrer-policy': 'no-referrer',
      'content-security-policy': /^default-src 'none'; style-src 'sha256-/,
    })
    expect([await second.locator('h1').textContent(), await second.locator('img, script, b').count()]).toEqual([
      MARKUP,
      0,
    ])
    await expectAccessible(second, 360)
    expect((await stage.client.runs.get(run_id)).run.status).toBe('running')

    await button(first, '<b>Yes</b>').click()
    await first.getByRole('status').waitFor()
    await button(second, 'No').click()
    for (const page of [first, second]) expect(await page.getByRole('status').textContent()).toBe('Decided: <b>Yes</b>')
    expect((await stage.client.runs.wait(run_id)).output).toEqual({ choice: '<b>Yes</b>' })
  })

  test("the dashboard shows a run's stream as it comes, without what was voided, and once after a reload", async () => {
    const { run_id } = await stage.client.runs.start(talk)
    const page = await stage.open(`runs/${run_id}`)
    const text = page.getByRole('region', { name: 'Stream' }).locator('pre')
    const shows = (expected) => expect.poll(() => text.allTextContents(), { timeout: 20_000 }).toEqual([expected])
    await shows(MARKUP)
    await page.reload()
    await shows(MARKUP)
    gateOf(run_id).resolve()
    await shows(`${MARKUP} and the rest\n{"type":"finish"}\n`)
    await expectAccessible(page, 1360)
  })
})
