import type { Page } from 'playwright-core'
import { beforeAll, describe, expect, test } from 'vitest'
import { task } from '../api/fixtures.ts'
import { CHROMIUM } from '../support/chromium.ts'
import { button } from './browser.ts'
import { useStage } from './stage.ts'

/** As a link that is pasted or middle-clicked: the tab is given nothing by the one that it came from. */
async function newTab(page: Page, url: string): Promise<Page> {
  const opened = page.context().waitForEvent('page')
  await page.evaluate((address) => void open(address, '_blank', 'noopener'), url)
  return opened
}

const link = (page: Page, name: string) => page.getByRole('link', { name, exact: true })
const listed = (page: Page, definition: string) => page.locator('table').getByText(definition).first().waitFor()

describe.skipIf(!CHROMIUM)('keys and projects in the dashboard', () => {
  const stage = useStage()
  const keyFor = async (project, scopes, limits = {}) =>
    (await stage.engine.api.post('/keys', { project, scopes, ...limits })).key

  async function signedIn(key: string, path: string): Promise<Page> {
    const page = await stage.newPage()
    await page.goto(`${stage.engine.url}/#/${path}`)
    await page.getByLabel('API key').fill(key)
    await page.keyboard.press('Enter')
    await button(page, 'Sign out').waitFor()
    return page
  }

  beforeAll(async () => {
    for (const project of ['default', 'shop', 'blog']) {
      const definition_id = `${project}_job`
      await stage.engine.api.post('/definitions', { ...task(definition_id), project })
      await stage.engine.api.post('/runs', { project, definition_id })
    }
  })

  test("a link copied under a project's key leads to that project under any other", async () => {
    const page = await signedIn(await keyFor('shop', ['read']), 'runs?status=running')
    await listed(page, 'shop_job')
    const path = page.url().split('#/')[1]
    await listed(await stage.open(path), 'shop_job')
    const outsider = await signedIn(await keyFor('blog', ['read']), path)
    await outsider.getByText('This link is for another project').waitFor()
    await link(outsider, 'blog').click()
    await link(outsider, 'Definitions').click()
    await listed(outsider, 'blog_job')
  })

  test('changing project keeps the filters, and a tab that is clicked next opens in the new one', async () => {
    const page = await stage.open('runs?status=running')
    const project = page.getByLabel('Project')
    await listed(page, 'default_job')
    await project.click()
    await page.locator('#projects [value="blog"]').waitFor({ state: 'attached' })
    await page.keyboard.type('shop\n')
    expect(await page.getByText('default_job').count()).toBe(0)
    await listed(page, 'shop_job')
    expect(page.url()).toContain('runs?project=shop&status=running')

    await project.fill('blog')
    await link(page, 'Definitions').click()
    await page.locator('table.definitions').getByText('blog_job').waitFor()
    expect(await project.inputValue()).toBe('blog')
    await page.goBack()
    await page.goBack()
    await listed(page, 'shop_job')
    expect(await project.inputValue()).toBe('shop')
  })

  test('a new tab gets the key from an open one, and a sign-out ends them all, even one that is away', async () => {
    const { key, url } = stage.engine
    const first = await signedIn(key, 'definitions')
    const [second, away] = [await newTab(first, first.url()), await newTab(first, first.url())]
    for (const tab of [second, away]) await listed(tab, 'default_job')
    expect(await first.evaluate('JSON.stringify(localStorage) + document.cookie')).not.toContain(key)
    await away.goto(`${url}/healthz`)

    await button(first, 'Sign out').click()
    await away.goBack()
    for (const tab of [first, second, away]) {
      await tab.getByLabel('API key').waitFor()
      expect(await tab.evaluate('JSON.stringify([sessionStorage, localStorage])')).not.toContain(key)
    }
  })

  test('a tab at /_stepward/ hands its key over too, while the origin has no other pages', async () => {
    const first = await stage.newPage()
    const checked = first.waitForResponse((response) => response.url() === `${stage.engine.url}/`)
    await first.goto(`${stage.engine.url}/_stepward/#key=${stage.engine.key}`)
    await Promise.all([checked, button(first, 'Sign out').waitFor()])
    await button(await newTab(first, first.url()), 'Sign out').waitFor()
  })

  test('a key is offered no section and no button that it cannot use', async () => {
    const { api } = stage.engine
    const inShop = { project: 'shop', definition_id: 'shop_job' }
    await api.post('/definitions', { ...task('shop_job', 'second'), project: 'shop' })
    await api.put('/schedules/yearly', { ...inShop, cron: '@yearly' })
    const [live, ended] = [await api.post('/runs', inShop), await api.post('/runs', inShop)]
    await api.post(`/runs/${ended.run_id}/cancel`)
    const page = await signedIn(await keyFor('shop', ['read']), '')
    const changes = /^(Start|Roll|Pause|Resume|Delete|Cancel|Retry|Migrate|Send|Create|Revoke)/
    for (const [path, sign] of [
      ['definitions/shop_job?version=1', '.versions'],
      ['schedules', 'table.schedules'],
      ['runs?status=running', 'table.runs'],
      [`runs/${live.run_id}`, '.timeline'],
      [`runs/${ended.run_id}`, 'h1 .tone-cancelled'],
    ]) {
      await page.goto(`${stage.engine.url}/#/${path}`)
      await page.locator(sign).waitFor()
      expect(await page.getByRole('button', { name: changes }).allInnerTexts()).toEqual([])
    }
    expect(await link(page, 'Keys').count()).toBe(0)

    const limited = await signedIn(await keyFor('shop', ['read'], { definitions: ['shop_job'] }), 'schedules')
    await limited.getByText('Your key may not see this page').waitFor()
    expect([await link(limited, 'Runs').count(), await link(limited, 'Schedules').count()]).toEqual([1, 0])
  })
})
