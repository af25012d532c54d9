import { describe, expect, test } from 'vitest'
import { bundleServer } from '../../scripts/bundles.js'
import { CHROMIUM } from '../support/chromium.ts'
import { assistant, crawler, startToWait } from './agents.ts'
import { button, expectAccessible, hasState, isLoaded, node, nodeHasState, setStage, value } from './browser.ts'
import { useStage } from './stage.ts'

describe.skipIf(!CHROMIUM)("steps from code, on a dashboard beside the Worker's own routes", () => {
  const stage = useStage(async () =>
    setStage({ bundle: await bundleServer('test/dashboard/agents-worker.ts') }, '/_stepward'),
  )
  const row = (page, key) => page.getByRole('treeitem').filter({ has: page.getByTitle(key, { exact: true }) })
  const fact = (page, name) => page.locator('.sheet .facts div', { has: page.getByText(name, { exact: true }) })
  const tree = (page) =>
    page.getByRole('treeitem').evaluateAll((lines) =>
      lines.map((line) => {
        const name = line.querySelector('.text').textContent
        return `${'  '.repeat(line.ariaLevel - 1)}${name}: ${line.querySelector('.state').ariaLabel}`
      }),
    )

  test('are under their body, which waits, and a wait with no key takes a signal from the dialog', async () => {
    const page = await stage.open(`runs/${await startToWait(stage.client, assistant)}`)
    await Promise.all([isLoaded(page), hasState(page, 'waiting'), nodeHasState(page, 'chat', 'waiting')])
    expect(await tree(page)).toEqual([
      'plan: succeeded',
      'chat: waiting',
      '  plan: failed',
      '  plan: succeeded',
      '  search: succeeded',
      '    query: succeeded',
      '  report: succeeded',
      '  approve: waiting',
      '  withdraw: waiting',
      '  remind: waiting',
    ])
    expect(await row(page, 'chat').innerText()).toMatch(/6 steps.*24K\s+\$0\.12/s)
    await page.getByRole('region', { name: 'Stream' }).getByText('I will look up the order.', { exact: true }).waitFor()

    await row(page, 'chat/plan').first().click()
    await page.getByText('the model is overloaded', { exact: false }).first().waitFor()
    await row(page, 'chat/plan').last().click()
    expect(JSON.parse(await value(page, 'Output').innerText())).toEqual({ queries: ['order A-1'] })
    expect(await fact(page, 'cost').innerText()).toContain('$0.06')
    await expectAccessible(page, 1360)
    await node(page, 'plan').click()
    await value(page, 'Output').getByText('a node with the name').waitFor()

    await button(page, 'Send event').click()
    const waits = page.getByRole('dialog').getByRole('combobox').first()
    expect(await waits.locator('option').allInnerTexts()).toEqual([
      'Choose one of 2',
      'chat/approve',
      'chat/withdraw (key A-1)',
    ])
    await waits.selectOption('chat/approve')
    await page.getByLabel('Payload').fill('{}')
    await button(page, 'Send').click()
    await hasState(page, 'succeeded')
    expect((await tree(page)).slice(7).sort()).toEqual([
      '  approve: succeeded',
      '  hedge: stopped',
      '  refund: succeeded',
      '  remind: stopped',
      '  withdraw: stopped',
    ])

    await row(page, 'chat/report').click()
    await fact(page, 'child run').getByRole('link').click()
    await page.getByRole('heading', { name: /^report/, level: 1 }).waitFor()
    expect(new URL(page.url()).pathname).toBe('/_stepward/')
  })

  test("a script of the Worker's own pages is not handed the key, and the form warns of them", async () => {
    const page = await stage.open('definitions')
    await button(page, 'Sign out').waitFor()
    const opened = page.context().waitForEvent('page')
    await page.evaluate(() => void open('/own-page', '_blank', 'noopener'))
    const own = await opened
    await own.evaluate(() => {
      globalThis.heard = []
      globalThis.channel = new BroadcastChannel('stepward.keys')
      channel.onmessage = ({ data }) => heard.push(data.type)
      channel.postMessage({ type: 'ask' })
    })
    const another = page.context().waitForEvent('page')
    await page.evaluate(() => void open(location.href, '_blank', 'noopener'))
    await (await another).getByText('their scripts can read the key').waitFor()
    expect(await own.evaluate('heard')).toEqual(['ask'])
  })

  test('a body that failed leads to the step that did, and its retry shows what was kept', async () => {
    const page = await stage.open(`runs/${await startToWait(stage.client, assistant)}`)
    await row(page, 'chat/approve').click()
    await button(page, 'Send to this wait').click()
    await page.getByLabel('Payload').fill('{ "refuse": true }')
    await button(page, 'Send').click()
    await hasState(page, 'failed')
    await page.locator('.situation').getByRole('button', { name: 'chat' }).click()
    await fact(page, 'failed at').getByText('chat/refund').click()
    await page.getByRole('heading', { name: 'chat/refund' }).waitFor()
    await page.getByLabel('Failures').check()
    expect(await tree(page)).toEqual(['chat/refund: failed'])

    await button(page, 'Retry').click()
    await button(page, 'Retry run').click()
    await row(page, 'chat/approve').filter({ hasText: 'kept' }).click()
    expect(JSON.parse(await value(page, 'Output').innerText())).toEqual({ refuse: true })
  })

  test('more than a page of them are folded, found, and drawn only where they are in view', async () => {
    const page = await stage.open(`runs/${await startToWait(stage.client, crawler, 1_200)}`)
    await isLoaded(page)
    expect(await tree(page)).toEqual(['crawl: waiting'])
    await row(page, 'crawl').getByText('1,201 steps').click()
    await page.keyboard.press('ArrowRight')
    await page.keyboard.press('End')
    await button(page, 'Send to this wait').waitFor()
    expect(await page.getByRole('treeitem').count()).toBeLessThan(40)
    await page.getByLabel('Find a step').fill('page_1111')
    await row(page, 'crawl/page_1111').click()
    expect(JSON.parse(await value(page, 'Output').innerText())).toEqual({ page: 1111 })
  })
})
