import { describe, expect, test } from 'vitest'
import { echo, task } from '../api/fixtures.ts'
import { CHROMIUM } from '../support/chromium.ts'
import { apiAt } from '../support/http.ts'
import { button, expectAccessible, hasState, value } from './browser.ts'
import { useStage } from './stage.ts'

const NARROW = { viewport: { width: 360, height: 800 } }

describe.skipIf(!CHROMIUM)("the dashboard's pages for operators", () => {
  const stage = useStage()
  const post = (path, body?) => stage.engine.api.post(path, body)
  const put = (path, body) => stage.engine.api.put(path, body)
  const get = (path) => stage.engine.api.get(path)

  test('a schedule shows its failures and its skips, and a double click pauses it', async () => {
    await post('/definitions', { id: 'broken', body: { steps: [{ id: 'stop', kind: 'fail', message: 'no' }] } })
    await post('/definitions', task('stuck'))
    for (const id of ['broken', 'stuck']) await put(`/schedules/${id}`, { definition_id: id, cron: '* * * * * *' })
    await expect.poll(async () => (await get('/schedules/stuck')).status, { timeout: 20_000 }).toBe('blocked')
    const page = await stage.open('schedules', NARROW)
    const [broken, stuck] = ['broken', 'stuck'].map((hasText) => page.locator('tbody tr', { hasText }))
    await broken.getByText(/failures? in a row/).waitFor()
    await stuck.getByText(/skipped in a row.*has not ended/).waitFor()
    expect(await page.locator('tbody .badge').allInnerTexts()).toEqual(['failing', 'failed', 'blocked'])
    await expectAccessible(page, 360)

    const sent = []
    page.on('request', (request) => request.method() === 'POST' && sent.push(request.url().split('/').at(-1)))
    const toggle = broken.getByRole('button', { name: /Pause|Resume/ })
    await toggle.click()
    await button(page, 'Resume').waitFor()
    await toggle.dispatchEvent('click', { detail: 2 })
    await broken.locator('[aria-disabled="false"]').waitFor()
    expect([sent, (await get('/schedules/broken')).status]).toEqual([['pause'], 'paused'])
    await post('/schedules/stuck/pause')
  })

  test('a list that rests or fails says since when, and its timers stop', async () => {
    await post('/definitions', { ...task('long'), project: 'idle' })
    await post('/runs', { project: 'idle', definition_id: 'long' })
    const page = await stage.newPage()
    await page.clock.install()
    await page.goto(`${stage.engine.url}/#key=${stage.engine.key}`)
    await button(page, 'Sign out').waitFor()
    await page.goto(`${stage.engine.url}/#/runs?project=idle`)
    const [table, notice] = [page.locator('table.runs'), page.getByText('Out of date')]
    await table.waitFor()
    expect(await notice.count()).toBe(0)
    await page.clock.fastForward('06:00')
    await page.clock.runFor(80_000)
    await notice.waitFor()
    const shown = await table.innerText()
    await page.clock.fastForward('30:00')
    expect(await table.innerText()).toBe(shown)
    await page.mouse.move(200, 200)
    await notice.waitFor({ state: 'detached' })
    expect(await table.innerText()).not.toBe(shown)

    await page.route('**/v1/api/runs?*', (route) =>
      route.fulfill({ status: 400, json: { error: 'bad_request', message: 'no' } }),
    )
    await page.clock.fastForward('01:00')
    await button(page, 'Try again').waitFor()
    expect(await notice.count()).toBe(1)
  })

  test('a definition page that was left open does not start a version that has been rolled back', async () => {
    for (const output of ['old', 'new']) await post('/definitions', { id: 'moved', body: { steps: [], output } })
    const [current, chosen] = [await stage.open('definitions/moved'), await stage.open('definitions/moved?version=2')]
    for (const page of [current, chosen]) await button(page, 'Start a run').click()
    await put('/definitions/moved/current', { version: 1 })
    for (const page of [current, chosen]) {
      await page.locator('dialog [type="submit"]').press('Enter')
      await page.getByRole('alert').getByText('has changed from v2 to v1').waitFor()
    }
    expect((await get('/runs?definition_id=moved')).runs).toEqual([])
    await button(current, 'Start run').click()
    await button(chosen, 'Start v2 anyway').click()
    expect([await value(current, 'Output').innerText(), await value(chosen, 'Output').innerText()]).toEqual([
      '"old"',
      '"new"',
    ])
  })

  test("the Start dialog has the schema's fields, and takes an empty input as the API does", async () => {
    const properties = {
      name: { type: 'string', description: 'Who it is for' },
      copies: { type: 'integer', default: 1 },
      size: { $ref: '#/$defs/size' },
      urgent: { type: 'boolean' },
      lines: { type: 'array' },
    }
    const input_schema = { type: 'object', properties, $defs: { size: { enum: ['A4', 'A5'] } } }
    await post('/definitions', { id: 'print', body: { ...echo('print').body, input_schema } })
    const page = await stage.open('definitions/print', NARROW)
    const started = async () => {
      await button(page, 'Start run').click()
      await hasState(page, 'succeeded')
      const input = JSON.parse(await value(page, 'Input').innerText())
      await page.goBack()
      await button(page, 'Start a run').click()
      return input
    }
    await button(page, 'Start a run').click()
    await page.getByText('string · Who it is for').waitFor()
    await expectAccessible(page, 360)
    expect(await started()).toEqual({ copies: 1 })

    await page.getByLabel('name').fill('007')
    await page.getByLabel('copies').fill('2.5')
    await page.getByLabel('size').selectOption({ label: 'A5' })
    await page.getByLabel('urgent').selectOption('false')
    await page.getByLabel('lines').fill('[1')
    await button(page, 'Start run').click()
    await page.getByRole('alert').getByText('lines:').waitFor()
    await page.getByLabel('lines').fill('[1]')
    await button(page, 'Start run').click()
    await page.getByRole('alert').getByText('input.copies').waitFor()
    await page.getByLabel('copies').fill('2')
    await page.getByLabel('Tags').fill('order = A=1\n\nshop=main')
    await button(page, 'Edit as JSON').click()
    expect(await started()).toEqual({ name: '007', copies: 2, size: 'A5', urgent: false, lines: [1] })
    const tagsOf = async () => (await get('/runs?tag.shop=main')).runs.map(({ tags }) => tags)
    await expect.poll(tagsOf, { timeout: 20_000 }).toEqual([{ order: 'A=1', shop: 'main' }])
  })

  test('a hook shows its deliveries as text, and leads to their run', async () => {
    await post('/definitions', echo('hooked'))
    const { path } = await put('/hooks/orders', {
      verify: { scheme: 'token', secret: 'a-token' },
      start: { definition_id: 'hooked' },
    })
    const id = '<b id=mine>d1</b>'
    for (const [token, body] of [
      ['a-token', '{}'],
      ['a-token', '{}'],
      ['a-token', '{'],
      ['forged', '{}'],
    ]) {
      const headers = { 'idempotency-key': id, token, 'content-type': 'application/json' }
      await fetch(stage.engine.url + path, { method: 'POST', headers, body })
    }
    const page = await stage.open('hooks', NARROW)
    await page.getByText('1 call refused').waitFor()
    expect(await page.locator('.deliveries .badge').allInnerTexts()).toEqual(['unusable', 'repeated', 'accepted'])
    expect(await page.getByText(id).count()).toBe(3)
    await expectAccessible(page, 360)
    await page.getByRole('link', { name: 'All its latest deliveries' }).click()
    await page.getByRole('heading', { name: 'orders', level: 1 }).waitFor()
    await page.getByRole('link', { name: 'run_' }).last().click()
    await hasState(page, 'succeeded')
  })

  test('a key is made, shown once and revoked', async () => {
    const page = await stage.open('keys?project=fresh', NARROW)
    await button(page, 'Create a key').click()
    await page.getByLabel('execute').check()
    await page.getByLabel('Expires').selectOption('In 7 days')
    await page.getByLabel('Only these definitions').fill('a, b')
    await button(page, 'Create key').click()
    const key = await page.getByLabel('New key').locator('code').innerText()
    const me = () => apiAt(stage.engine.url, key).request('GET', '/me')
    expect((await me()).body).toMatchObject({ project: 'fresh', scopes: ['read', 'execute'], definitions: ['a', 'b'] })
    await page.getByText('in 7 days').waitFor()
    await expectAccessible(page, 360)
    await page.reload()
    await button(page, 'Revoke').click()
    expect(await page.content()).not.toContain(key)
    await button(page, 'Revoke key').click()
    await page.getByText('No keys').waitFor()
    expect((await me()).status).toBe(401)
  })
})
