import { Webhook } from 'standardwebhooks'
import { describe, expect, onTestFinished, test } from 'vitest'
import { fail } from '../engine/nodes.ts'
import { CHROMIUM } from '../support/chromium.ts'
import { listenOnLoopback } from '../support/loopback.ts'
import { button, expectAccessible } from './browser.ts'
import { useStage } from './stage.ts'

describe.skipIf(!CHROMIUM)('alerts in the dashboard', () => {
  const stage = useStage()

  test('an alert is made, tested, edited, followed and deleted', async () => {
    const { api, url } = stage.engine
    const calls = []
    let status = 404
    const receiver = await listenOnLoopback((call) => calls.push(call) && new Response(null, { status }))
    onTestFinished(receiver.close)
    const page = await stage.open('alerts')
    await button(page, 'New alert').click()
    await page.getByLabel('Name').fill('ops')
    await page.getByLabel('Address').fill('http://receiver.test/')
    const secret = await page.getByRole('textbox', { name: 'Secret' }).inputValue()
    await button(page, 'Save alert').click()
    await page.getByRole('alert').getByText('https://').waitFor()
    await expectAccessible(page, 1360)
    await page.getByLabel('Address').fill(receiver.url)
    await button(page, 'Save alert').click()
    await button(page, 'Send a test').click()
    await page.getByRole('status').getByText('The receiver answered HTTP 404.').waitFor()

    status = 200
    await button(page, 'Edit').click()
    await page.getByLabel('run.timed_out').uncheck()
    await button(page, 'Save alert').click()
    await page.getByRole('cell', { name: 'run.failed, compensation.failed' }).waitFor()
    await api.post('/definitions', { id: 'doomed', body: { steps: [fail('stop', '<b>no</b>')] } })
    await api.post('/runs', { definition_id: 'doomed' })
    await expect.poll(() => calls.length, { timeout: 30_000 }).toBe(2)
    expect(new Webhook(secret).verify(calls[1].body, calls[1].headers)).toMatchObject({ type: 'run.failed' })

    // Slack's links lead here.
    await page.goto(`${url}/_stepward/#/alerts/ops?project=default`)
    await page.getByRole('region', { name: 'Latest deliveries' }).getByText('<b>no</b>').waitFor()
    await page.getByRole('region', { name: 'Given up' }).getByText('A test message').waitFor()
    await page.setViewportSize({ width: 390, height: 800 })
    await expectAccessible(page, 390)
    await button(page, 'Delete').click()
    await button(page, 'Delete alert').click()
    await page.getByText('No alerts').waitFor()
  })
})
