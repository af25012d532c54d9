import { describe, expect, test } from 'vitest'
import { Worker, workflow } from '../../src/sdk/index.ts'
import { button, expectAccessible, value } from '../dashboard/browser.ts'
import { useStage } from '../dashboard/stage.ts'
import { CHROMIUM } from '../support/chromium.ts'
import { page as htmlPage } from './engine.ts'
import { idleHandler, SECRET, serveOnLoopback } from './loopback.ts'

describe.skipIf(!CHROMIUM)('the dashboard', () => {
  const stage = useStage()

  test('shows endpoints and why one is failing, in a narrow window too', async () => {
    const page = await stage.open('workers')
    await page.getByText('No workers').waitFor()
    let answer = idleHandler
    const { url } = await serveOnLoopback((request) => answer(request))
    await stage.client.endpoints.put('shop', { url, secret: SECRET })
    await page.locator('.workers .badge', { hasText: 'active' }).waitFor()
    answer = htmlPage(502)
    await stage.client.runs.start({ definitionId: 'pushed' })
    await page.locator('.workers .badge', { hasText: 'failing' }).waitFor()
    expect(await page.locator('.workers tbody').innerText()).toMatch(/shop.*HTTP 502 with an HTML page.*pushed v1/s)
    for (const width of [1360, 390]) {
      await page.setViewportSize({ width, height: 800 })
      await expectAccessible(page, width)
    }
  })

  test('shows a polling worker with what it serves, and that it has stopped', async () => {
    const worker = new Worker(stage.client, { id: '<b>mailer</b>' })
    for (const id of 'abcdefg') worker.register(workflow({ id }).step('only', () => 1))
    void worker.serve()
    const page = await stage.open('workers')
    const row = page.getByRole('row', { name: '<b>mailer</b>' })
    await row.getByText('active').waitFor()
    await row.getByText('2 more').click()
    expect(await row.innerText()).toMatch(/polling worker.*a v1.*g v1.*pools: default.*seen/s)
    await worker.stop()
    await row.getByText('stopped').waitFor()
  })

  test('lists, finds and deletes parked events, and shows a large payload', async () => {
    const { events } = stage.client
    await events.publishBatch(Array.from({ length: 26 }, (_, key) => ({ event: 'shipped', key })))
    await events.publish({ event: 'paid', key: `<i>${'k'.repeat(200)}`, payload: { note: 'n'.repeat(700), last: 1 } })
    const page = await stage.open('events')
    await page.getByRole('link', { name: 'Older' }).click()
    await expect.poll(() => page.locator('.events tbody tr').count()).toBe(2)
    await page.getByLabel('Event', { exact: true }).fill('paid')
    await button(page, 'Find').click()
    await page.getByRole('row', { name: '<i>k' }).getByText('Show the payload').click()
    expect(await value(page, 'Payload').innerText()).toContain('last')
    for (const width of [1360, 390]) {
      await page.setViewportSize({ width, height: 800 })
      await expectAccessible(page, width)
    }
    await button(page, 'Delete').click()
    await button(page, 'Delete event').click()
    await page.getByText('No parked event matches').waitFor()
  })
})
