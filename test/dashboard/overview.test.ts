import { describe, expect, test } from 'vitest'
import { DAY, HOUR, MINUTE, parallel, range, SECOND, sleep, task, wait } from '../engine/nodes.ts'
import { inTurn, newEngine } from '../runs/engine.ts'
import { CHROMIUM } from '../support/chromium.ts'
import { expectAccessible } from './browser.ts'
import { openInMemory } from './in-memory.ts'
import { useStage } from './stage.ts'

const DECLINED = { class: 'fatal', message: '<b>card</b> declined' }
const eventually = (read) => expect.poll(read, { timeout: 20_000 })

describe.skipIf(!CHROMIUM)('the overview', () => {
  const stage = useStage()

  const open = (engine, options = {}) => openInMemory(stage, engine, options)
  const engineSince = (agoMs) => newEngine({}, {}, { startMs: Date.now() - agoMs })
  const link = (page, name) => page.getByRole('link', { name })
  const rowsOf = (page) => page.locator('table.runs tbody tr')

  /** Beneath the 25 newest runs, which succeeded. */
  async function troubledEngine() {
    const engine = engineSince(8 * DAY + 3 * HOUR)
    const startAll = (id, count) => inTurn(range(count), () => engine.start(id))
    await engine.define('digest', [wait('w', { timeout_ms: 30 * DAY })])
    await engine.define('charge', [task('pay')])
    await engine.define('render', [task('draw', { pool: 'gpu' })])
    await engine.define('ping', [task('ping')])
    const midnight = new Date(engine.now() + MINUTE)
    await engine.put('/schedules/nightly', {
      definition_id: 'digest',
      cron: `${midnight.getUTCMinutes()} ${midnight.getUTCHours()} * * *`,
      overlap: 'skip',
    })
    await engine.advance(8 * DAY)
    await startAll('charge', 70)
    await engine.serve(() => ({ error: DECLINED, usage: { model: 'mystery', input_tokens: 1 } }))
    await startAll('render', 11)
    await engine.advance(HOUR)
    await startAll('ping', 25)
    await engine.serve(() => ({ usage: { cost_usd: 0.1 } }))
    return engine
  }

  test('the first screen shows what is failing, without a worker and blocked, and each leads to its runs', async () => {
    const page = await open(await troubledEngine())
    const concerns = page.getByRole('region', { name: 'Needs attention' })
    await eventually(() => concerns.locator('.concern').allInnerTexts()).toEqual(
      ['11 runs of render without a worker', 'The schedule nightly is blocked', '70 runs of charge failed'].map(
        (title) => expect.stringContaining(title),
      ),
    )
    const { y, height } = await concerns.boundingBox()
    expect(y + height).toBeLessThan(page.viewportSize().height)
    expect(await concerns.innerText()).toMatch(
      /8 ticks skipped in a row, the first 7 days ago.*70× .*<b>card<\/b> declined/s,
    )
    expect(await link(page, /^Cost/).innerText()).toMatch(/\$2\.50\+\s+70 runs had usage with no price/)
    await expectAccessible(page, 1360)

    const journeys = [
      { from: /70 runs of charge/, rows: 25, each: /failed.*charge/s, total: /\b70 runs/ },
      { from: /11 runs of render/, rows: 11, each: /render.*gpu/s, total: /\b11 runs/ },
      { from: /^Succeeded/, rows: 25, each: /succeeded.*ping/s, total: /\b25 runs/ },
      { from: /: 70 failed$/, rows: 25, each: /failed.*charge/s, total: /\b70 runs/ },
    ]
    for (const { from, rows, each, total } of journeys) {
      await link(page, from).click()
      await eventually(() => rowsOf(page).allInnerTexts()).toEqual(Array(rows).fill(expect.stringMatching(each)))
      await eventually(() => page.locator('main').innerText()).toMatch(total)
      await page.goBack()
    }

    await link(page, 'Last hour').click()
    await eventually(() => concerns.locator('.concern').count()).toBe(2)
    await link(page, 'Last 7 days').click()
    await link(page, /^70×/).click()
    await page.locator('h1', { hasText: 'charge' }).waitFor()
  })

  test('a run counts once however many pools it waits in, and is listed although another branch runs', async () => {
    const engine = engineSince(SECOND)
    await engine.define('film', [
      parallel('p', [task('cut'), task('draw', { pool: 'gpu' }), task('mix', { pool: 'dsp' })]),
    ])
    for (const _ of range(2)) await engine.lease({ run_id: await engine.start('film') })
    const page = await open(engine)
    for (const from of [/^Backlog 2 /, /^2 runs of film without a worker/]) {
      await link(page, from).click()
      await eventually(() => rowsOf(page).allInnerTexts()).toEqual(
        Array(2).fill(expect.stringContaining('of the pool')),
      )
      await page.goBack()
    }
  })

  test('it fits a phone, and a key for one definition sees only that', async () => {
    const engine = await troubledEngine()
    const { key } = await engine.post('/keys', { scopes: ['read'], definitions: ['charge'] })
    const headers = { authorization: `Bearer ${key}` }
    const page = await open(engine, { headers, viewport: { width: 375, height: 700 }, colorScheme: 'dark' })
    await link(page, /70 runs of charge/).waitFor()
    expect(await page.locator('main').innerText()).not.toMatch(/render|nightly|could not/)
    await expectAccessible(page, 375)
  })

  test('it names a failing endpoint and a failing alert', async () => {
    const page = await open(engineSince(HOUR))
    const endpoint = { id: 'billing', status: 'failing', endpoint: { failure: { message: 'It answered 502.' } } }
    const alert = { name: 'pager', status: 'failing', failure: 'It answered 410.' }
    await page.route('**/v1/api/workers*', (route) => route.fulfill({ json: { workers: [endpoint] } }))
    await page.route('**/v1/api/alerts*', (route) => route.fulfill({ json: { alerts: [alert] } }))
    await page.reload()
    const concerns = page.getByRole('region', { name: 'Needs attention' })
    await eventually(() => concerns.innerText()).toMatch(/endpoint billing is failing.*502.*alert pager.*410/s)
  })

  test('it says that all is well only once it knows, and a link to the list still opens the list', async () => {
    const engine = engineSince(HOUR)
    await engine.launch([sleep('s', MINUTE)])
    const page = await open(engine)
    await page.getByText('No run has failed in the last 24 hours').waitFor()
    await page.route('**/v1/api/schedules*', (route) =>
      route.fulfill({ status: 400, json: { error: 'bad_request', message: 'No.' } }),
    )
    await page.reload()
    await page.getByText('Schedules, endpoints and alerts could not be checked').waitFor()
    expect(await page.getByText('No run has failed').count()).toBe(0)
    await page.goto(`${stage.engine.url}/#/runs?status=succeeded&definition_id=flow_1`)
    await eventually(() => rowsOf(page).count()).toBe(1)
  })
})
