import { describe, expect, test } from 'vitest'
import { StepFailure, workflow } from '../../src/sdk/index.ts'
import { CHROMIUM } from '../support/chromium.ts'
import { button, expectAccessible, hasState, node, value } from './browser.ts'
import { useStage } from './stage.ts'
import { claim, claims } from './workflows.ts'

const nap = (ms: number) => ({ steps: [{ id: 'nap', kind: 'sleep', ms }] })
const runLinks = (page) => page.locator('.runs .row-link')
const hasRuns = (page, count: number) => expect.poll(() => runLinks(page).count(), { timeout: 20_000 }).toBe(count)

describe.skipIf(!CHROMIUM)('the dashboard', () => {
  const stage = useStage()

  test('takes a key from the link, hides it, and forgets it on signing out', async () => {
    const { url, key } = stage.engine
    const page = await stage.newPage()
    await page.goto(`${url}/#key=${key}`)
    await page.getByText('No runs in the last 24 hours').waitFor()
    expect(page.url()).toMatch(/\/#\/\w+\?project=default$/)
    await page.reload()
    await button(page, 'Sign out').click()
    await page.getByLabel('API key').waitFor()
    expect(await page.evaluate(() => JSON.stringify([sessionStorage, localStorage]))).not.toContain(key)
  })

  test('refuses a wrong key, and keeps a read key to its project and its scope', async () => {
    const { api, url } = stage.engine
    await api.post('/definitions', { project: 'shop', id: 'long_nap', body: nap(3_600_000) })
    await api.post('/runs', { project: 'shop', definition_id: 'long_nap' })
    const { key } = await api.post('/keys', { project: 'shop', scopes: ['read'] })
    const page = await stage.newPage()
    await page.goto(`${url}/#/runs`)
    await page.getByLabel('API key').fill('wrong')
    await page.keyboard.press('Enter')
    await page.getByRole('alert').getByText('The key is not known here').waitFor()
    await page.getByLabel('API key').fill(key)
    await page.keyboard.press('Enter')
    await runLinks(page).click()
    await hasState(page, 'waiting')
    expect(await page.getByLabel('Project').inputValue()).toBe('shop')
  })

  test('lists runs by project, page, status and correlation, and shows new ones', async () => {
    const { api } = stage.engine
    const start = (definition_id, user_id) => ({ definition_id, correlation: { user_id } })
    await api.post('/definitions', { project: 'many', id: 'quick', body: nap(0) })
    await api.post('/definitions', { project: 'many', id: 'slow', body: nap(3_600_000) })
    const starts = Array.from({ length: 30 }, (_, index) => start(index < 4 ? 'slow' : 'quick', `u${index % 2}`))
    const { runs } = await api.post('/runs/batch', { project: 'many', runs: starts })
    const page = await stage.open('runs')
    await page.getByLabel('Project').fill('many')
    await page.keyboard.press('Enter')
    await hasRuns(page, 25)
    await page.getByRole('link', { name: 'Older' }).click()
    await hasRuns(page, 5)
    await page.getByRole('link', { name: 'running', exact: true }).click()
    await hasRuns(page, 4)
    await page.getByLabel('Filter by').selectOption('user_id')
    await page.getByLabel('Filter value').fill('u1')
    await page.keyboard.press('Enter')
    await hasRuns(page, 2)
    await api.post('/runs', { project: 'many', ...start('slow', 'u1') })
    await hasRuns(page, 3)
    await page.getByLabel('Filter by').selectOption('definition_id')
    await page.getByLabel('Filter value').fill(runs[0].run_id)
    await page.keyboard.press('Enter')
    await page.getByText(runs[0].run_id).waitFor()
  })

  test('a list that nobody touches stops asking, and asks again at a touch', async () => {
    const page = await stage.newPage()
    await page.clock.install()
    await page.goto(`${stage.engine.url}/#key=${stage.engine.key}`)
    await page.getByRole('link', { name: 'Runs', exact: true }).click()
    await page.getByText('No runs yet').waitFor()
    await page.clock.fastForward('06:00')
    await page.clock.runFor(1_000)
    await page.evaluate(() => {
      const send = fetch
      globalThis.sent = 0
      globalThis.fetch = (...call) => ++globalThis.sent && send(...call)
    })
    await page.clock.fastForward('30:00')
    expect(await page.evaluate('sent')).toBe(0)
    await Promise.all([page.waitForRequest(/\/runs\?/), page.mouse.move(200, 200)])
  })

  test('compares versions, rolls back, and starts a run', async () => {
    await stage.client.definitions.put({ id: 'versioned', body: nap(1) })
    await stage.client.definitions.put({ id: 'versioned', body: { steps: [{ ms: 2, kind: 'sleep', id: 'nap' }] } })
    const page = await stage.open('definitions')
    await page.getByRole('link', { name: 'versioned' }).click()
    await page.locator('.diff').waitFor()
    const changed = await page.locator('.diff :is(.added, .removed)').allInnerTexts()
    expect(changed.map((line) => line.replace(/\s/g, ''))).toEqual(['-"ms":1', '+"ms":2'])

    await page.getByRole('link', { name: 'v1' }).click()
    await button(page, 'Roll back to v1').click()
    await button(page, 'Confirm').click()
    await page.getByRole('link', { name: 'v1 current' }).waitFor()
    expect((await stage.client.definitions.get('versioned')).version).toBe(1)

    await button(page, 'Start a run').click()
    await page.getByLabel('Input').fill('[1]')
    await button(page, 'Start run').click()
    await hasState(page, 'succeeded')
    expect(JSON.parse(await value(page, 'Input').innerText())).toEqual([1])
  })

  test('pauses and deletes a schedule', async () => {
    await stage.client.definitions.put({ id: 'report', body: nap(0) })
    await stage.client.schedules.put('yearly', { definitionId: 'report', cron: '0 0 1 1 *' })
    const page = await stage.open('schedules')
    await button(page, 'Pause').click()
    await button(page, 'Resume').waitFor()
    expect((await stage.client.schedules.get('yearly')).paused).toBe(true)
    await button(page, 'Delete').click()
    await button(page, 'Delete schedule').click()
    await page.getByText('No schedules').waitFor()
  })

  test.each([
    ['runs/run_00000000000000000000000000000000', 'There is no run'],
    ['runs/%', 'not a run id'],
    ['runs?status=done', 'status'],
  ])('#/%s says what is wrong', async (path, message) => {
    expect(await (await stage.open(path)).getByRole('alert').innerText()).toContain(message)
  })

  test("shows users' markup as text", async () => {
    const markup = '<img src=x onerror=document.title=1><b id=mine>bold</b>'
    const marked = workflow({ id: 'marked' }).agent('fail', (ctx) =>
      ctx.withSpan(markup, () => {
        throw new StepFailure(markup, { details: { [markup]: markup } })
      }),
    )
    await stage.serve(marked)
    const { run_id } = await stage.client.runs.start(marked, markup, { correlation: { userId: markup } })
    const page = await stage.open(`runs/${run_id}`)
    const showsText = async (...places) => {
      for (const place of places) await page.locator(place).getByText(markup).first().waitFor()
      expect(await page.locator('img, #mine').count()).toBe(0)
    }
    await showsText('.situation', '.lines', '.json', '.facts')
    await node(page, 'fail').click()
    await showsText('.sheet .notice', '.sheet .json-name')
    await page.keyboard.press('Escape')
    await page.getByRole('link', { name: markup }).click()
    await showsText('.chip', '.note')
  })

  test.each([
    ['light', 1360],
    ['dark', 360],
  ])('passes the accessibility checks and fits the window: %s, %i px', async (colorScheme, width) => {
    const insurance = claims()
    await stage.serve(insurance)
    await stage.client.schedules.put('monthly', { definitionId: insurance.id, cron: '0 0 1 1 *' })
    const { run_id } = await stage.client.runs.start(insurance, claim(`C-${width}`))
    const page = await stage.open('runs', { colorScheme, viewport: { width, height: 800 } })
    for (const [path, sign] of [
      [`runs/${run_id}`, '[data-node="approval"].tone-waiting'],
      ['runs', 'table.runs'],
      [`definitions/${insurance.id}`, '.versions'],
      ['schedules', 'table.schedules'],
    ]) {
      await page.goto(`${stage.engine.url}/#/${path}`)
      await page.locator(sign).waitFor()
      await expectAccessible(page, width)
    }
  })

  test('remembers the chosen theme', async () => {
    const page = await stage.open('runs', { colorScheme: 'light' })
    const background = () => page.evaluate('getComputedStyle(document.body).backgroundColor')
    const light = await background()
    await button(page, 'Switch between light and dark').click()
    await page.reload()
    expect(await background()).not.toBe(light)
  })
})
