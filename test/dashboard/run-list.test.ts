import { beforeAll, describe, expect, test } from 'vitest'
import { range } from '../engine/nodes.ts'
import { CHROMIUM } from '../support/chromium.ts'
import { button, expectAccessible } from './browser.ts'
import { useStage } from './stage.ts'

const NAP = { steps: [{ id: 'nap', kind: 'sleep', ms: 3_600_000 }] }
const BAD = { steps: [{ id: 'no', kind: 'fail', message: 'The card was declined.' }] }
const FAMILY = { steps: [{ id: 'sub', kind: 'subworkflow', definition: 'nap' }] }

const rows = (page) => page.locator('.runs tbody tr')
const hasTotal = (page, text) => expect.poll(() => page.locator('.total').textContent(), { timeout: 20_000 }).toBe(text)
const queryOf = (page) => Object.fromEntries(new URLSearchParams(page.url().split('?')[1]))

async function search(page, text, field = 'search') {
  await page.getByLabel('Filter by').selectOption(field)
  await page.getByLabel('Filter value').fill(text)
  await page.keyboard.press('Enter')
}

describe.skipIf(!CHROMIUM)('the list of runs', () => {
  const stage = useStage()
  const start = async (project, runs) => (await stage.engine.api.post('/runs/batch', { project, runs })).runs
  const count = async (project, filter) =>
    (await stage.client.runs.list({ project, ...filter, countUpTo: 99 })).total.count
  let order: { run_id: string; created_at: string }

  beforeAll(async () => {
    for (const project of ['shop', 'bulk'])
      for (const [id, body] of Object.entries({ nap: NAP, bad: BAD, family: FAMILY }))
        await stage.engine.api.post('/definitions', { project, id, body })
    const tags = { order: 'A-1', shop: '<b>eu</b>', channel: 'web', note: 'long '.repeat(50) }
    ;[order] = await start('shop', [{ definition_id: 'bad', tags, correlation: { user_id: 'ann@example.com' } }])
    await start('shop', [{ definition_id: 'family', tags: { shop: tags.shop } }, { definition_id: 'nap' }])
  })

  test('shows user, tags, time and a total, finds the id that it shows, and keeps every filter in its address', async () => {
    const page = await stage.open('runs?project=shop', { timezoneId: 'Asia/Tokyo' })
    await hasTotal(page, '4 runs')
    const row = rows(page).filter({ hasText: 'ann@example.com' })
    const time = new Date(order.created_at).toLocaleTimeString('en-US', { timeZone: 'Asia/Tokyo' })
    expect((await row.innerText()).replace(/\s/g, ' ')).toContain(time.replace(/\s/g, ' '))
    await expectAccessible(page, 1360)

    await search(page, 'ann@example.com')
    await hasTotal(page, '1 run')
    await page.getByRole('link', { name: /Remove the filter user id/ }).click()
    await hasTotal(page, '4 runs')
    await search(page, await row.locator('.mono').innerText())
    await hasTotal(page, '1 run')
    await page.getByRole('link', { name: /Remove the filter run id/ }).click()
    await row.getByRole('link', { name: 'shop=<b>eu</b>' }).click()
    await hasTotal(page, '3 runs')
    await page.getByLabel('Hide child runs').check()
    await page.getByLabel('Oldest first').check()
    await hasTotal(page, '2 runs')
    await expect.poll(() => rows(page).first().innerText()).toContain('order=A-1')
    await page.getByLabel('Filter by').selectOption('status')
    for (const status of ['failed', 'timed_out']) {
      await page.getByLabel('Filter value').selectOption(status)
      await button(page, 'Filter').click()
    }
    await search(page, 'order = A-1')
    await search(page, '1', 'version')
    await page.getByRole('combobox', { name: 'Ended' }).selectOption('last_hour')
    await page.setViewportSize({ width: 390, height: 800 })
    await page.reload()
    await hasTotal(page, '1 run')
    expect(queryOf(page)).toEqual({
      project: 'shop',
      'tag.shop': '<b>eu</b>',
      'tag.order': 'A-1',
      root_only: 'true',
      order: 'oldest',
      status: 'failed,timed_out',
      version: '1',
      ended: 'last_hour',
    })
    await expectAccessible(page, 390)
  })

  test("a period moves with the clock, by the reader's days, and an address that makes no sense says so", async () => {
    const page = await stage.open('runs?project=shop&waiting_on=sleep', { timezoneId: 'America/New_York' })
    await hasTotal(page, '2 runs')
    // The day before had 23 hours.
    await page.clock.setFixedTime('2027-03-15T12:00:00Z')
    const asked = page.waitForRequest(/created_after/)
    await page.getByRole('combobox', { name: 'Started' }).selectOption('yesterday')
    expect(Object.fromEntries(new URL((await asked).url()).searchParams)).toMatchObject({
      created_after: '2027-03-14T04:59:59.999Z',
      created_before: '2027-03-15T04:00:00.000Z',
    })
    await page.goto(page.url().replace('yesterday', 'soon'))
    await page.getByRole('alert').getByText('started must be one of').waitFor()
  })

  test('cancels the runs that it counted, page by page, and goes on after a failed request', async () => {
    const tags = { batch: '7' }
    await start('bulk', [
      { definition_id: 'family', tags },
      { definition_id: 'nap' },
      ...range(51).map(() => ({ definition_id: 'nap', tags })),
    ])
    const page = await stage.open('runs?project=bulk')
    await hasTotal(page, '54 runs')
    expect(await page.getByRole('button', { name: / all$/ }).count()).toBe(0)
    await search(page, 'batch=7')
    await button(page, 'Cancel all').click()
    await button(page, 'Cancel 52 runs').waitFor()
    await start('bulk', [{ definition_id: 'nap', tags }])

    const refusal = { status: 400, json: { error: 'bad_request', message: 'Not now.' } }
    let requests = 0
    await page.route('**/runs/cancel', (route) => (++requests === 2 ? route.fulfill(refusal) : route.continue()))
    await button(page, 'Cancel 52 runs').dblclick()
    await page.getByRole('alert').getByText('Not now.').waitFor()
    await page.getByRole('dialog').getByText('Cancelled 50 runs.').waitFor()
    await expectAccessible(page, 1360)
    await button(page, 'Go on').click()
    await page.locator('.toast', { hasText: 'Cancelled 52 runs.' }).waitFor()
    await expect.poll(() => count('bulk', { status: 'cancelled' }), { timeout: 20_000 }).toBe(53)
    expect([requests, await count('bulk', { status: 'running' })]).toEqual([3, 2])
  })

  test('retries the failed runs of a filter, names those that it could not, and offers nothing to a read key', async () => {
    const { api, url } = stage.engine
    const once = { steps: [{ id: 'pay', kind: 'task', effect: 'at_most_once' }] }
    await api.post('/definitions', { project: 'bulk', id: 'once', body: once })
    const tags = { batch: '8' }
    const [doubtful] = await start(
      'bulk',
      ['once', 'bad', 'bad', 'nap'].map((definition_id) => ({ definition_id, tags })),
    )
    const { leases } = await api.post('/steps/claim', { project: 'bulk', worker_id: 'w', wait_ms: 10_000 })
    await api.post(`/steps/${leases[0].lease_id}/started`, {})
    await api.post(`/steps/${leases[0].lease_id}/fail`, { error: { class: 'fatal', message: 'lost', in_doubt: true } })
    await expect.poll(() => count('bulk', { tags, status: ['failed', 'timed_out'] }), { timeout: 20_000 }).toBe(3)

    const page = await stage.open('runs?project=bulk&tag.batch=8')
    await button(page, 'Retry all').click()
    await button(page, 'Retry 3 runs').click()
    await page.getByRole('dialog').getByText('Retried 2 runs; 1 refused.').waitFor()
    expect(await page.locator('.refusals').innerText()).toContain(doubtful.run_id.slice(0, 12))
    await button(page, 'Done').click()
    await hasTotal(page, '6 runs')

    const { key } = await api.post('/keys', { project: 'bulk', scopes: ['read'] })
    const reader = await stage.newPage()
    await reader.goto(`${url}/#key=${key}`)
    await reader.goto(`${url}/#/runs?project=bulk&tag.batch=8`)
    await hasTotal(reader, '6 runs')
    expect(await reader.getByRole('button', { name: / all$/ }).count()).toBe(0)
  })
})
