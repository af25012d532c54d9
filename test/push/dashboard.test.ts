import { describe, expect, test } from 'vitest'
import { expectAccessible } from '../dashboard/browser.ts'
import { useStage } from '../dashboard/stage.ts'
import { CHROMIUM } from '../support/chromium.ts'
import { page as htmlPage } from './engine.ts'
import { idleHandler, SECRET, serveOnLoopback } from './loopback.ts'

describe.skipIf(!CHROMIUM)('the dashboard', () => {
  const stage = useStage()

  test('shows endpoints and why one is failing, in a narrow window too', async () => {
    const page = await stage.open('endpoints')
    await page.getByText('No endpoints').waitFor()
    let answer = idleHandler
    const { url } = await serveOnLoopback((request) => answer(request))
    await stage.client.endpoints.put('shop', { url, secret: SECRET })
    await page.locator('.endpoints .badge', { hasText: 'ok' }).waitFor()
    answer = htmlPage(502)
    await stage.client.runs.start({ definitionId: 'pushed' })
    await page.locator('.endpoints .badge', { hasText: 'failing' }).waitFor()
    expect(await page.locator('.endpoints tbody').innerText()).toMatch(/shop.*HTTP 502 with an HTML page.*pushed v1/s)
    for (const width of [1360, 390]) {
      await page.setViewportSize({ width, height: 800 })
      await expectAccessible(page, width)
    }
  })
})
