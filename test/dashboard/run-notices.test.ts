import { describe, expect, test } from 'vitest'
import { CHROMIUM } from '../support/chromium.ts'
import { runStates } from '../support/run-states.ts'
import { button, hasState, node, value } from './browser.ts'
import { useStage } from './stage.ts'

describe.skipIf(!CHROMIUM)('what a run page points out', () => {
  const stage = useStage()
  const states = () => runStates(stage.engine.api)
  const open = (runId) => stage.open(`runs/${runId}`)
  const figure = (page, name) => page.locator('.facts.strip div', { has: page.getByText(name, { exact: true }) })
  const figureText = (page, name) => figure(page, name).locator('dd').innerText()

  test('an empty input starts a run with {}', async () => {
    await stage.client.definitions.put({ id: 'bare', body: { steps: [{ id: 'nap', kind: 'sleep', ms: 0 }] } })
    const page = await stage.open('definitions/bare')
    await button(page, 'Start a run').click()
    await button(page, 'Start run').click()
    await hasState(page, 'succeeded')
    expect(await value(page, 'Input').innerText()).toBe('{}')
  })

  test('a refused retry keeps what was typed, and goes through with the events kept', async () => {
    const page = await open(await states().refunded('refunded'))
    await button(page, 'Retry').click()
    await page.getByLabel('cost ceiling').fill('2,50')
    await button(page, 'Retry run').click()
    await page.getByRole('alert').getByText('such as 2.50').waitFor()
    await page.getByLabel('cost ceiling').fill('2.50')
    await button(page, 'Retry run').click()
    await page.getByRole('alert').getByText('keep_events').waitFor()
    expect(await page.getByLabel('cost ceiling').inputValue()).toBe('2.50')
    await page.getByLabel('Keep the events').check()
    await button(page, 'Retry run').click()
    await figure(page, 'Retry of').waitFor()
    expect(await figureText(page, 'Cost')).toBe('$0 of $2.50')
  })

  test('a pending run says that it is debounced, and shows its budget', async () => {
    const limits = {
      debounce: { key: 'k', period_ms: 600_000 },
      budget: { key: 'acme', max_usd: 2.5, per_ms: 86_400_000 },
    }
    await stage.client.definitions.put({ id: 'merged', body: { steps: [{ id: 'nap', kind: 'sleep', ms: 0 }], limits } })
    await stage.client.runs.start({ definitionId: 'merged' })
    const page = await open((await stage.client.runs.start({ definitionId: 'merged' })).run_id)
    await page.getByText('it has taken 2 starts').waitFor()
    await figure(page, 'Budget').getByText('$0 of $2.50 per 1d for all runs of acme').waitFor()
  })

  test('a run in line for a slot shows its place and the key, and links to the holder', async () => {
    const steps = [{ id: 'query', kind: 'task', pool: 'nobody', concurrency: { key: '<db>', max: 1 } }]
    await stage.client.definitions.put({ id: 'limited', body: { steps } })
    const holder = await stage.client.runs.start({ definitionId: 'limited' })
    const page = await open((await stage.client.runs.start({ definitionId: 'limited' })).run_id)
    const notice = page.locator('.situation', { hasText: 'It is next in line.' })
    expect(await notice.innerText()).toMatch(/Key: <db>\. Held by \S+ \(query\)/)
    expect(await notice.getByRole('link').getAttribute('title')).toBe(holder.run_id)
  })

  test('a retry shows what was spent before it', async () => {
    const { run_id } = await stage.client.runs.retry(await states().spent('spent'))
    expect(await figureText(await open(run_id), 'Spent before this retry')).toBe('$0.25')
  })

  test("a child's step in doubt is above the root's graph, with a link to the child", async () => {
    const { root, child } = await states().inDoubt('doubt')
    const notice = (await open(root)).getByRole('region', { name: 'Not undone' })
    expect(await notice.innerText()).toMatch(/refund did not run for pay\/charge in .*\s+In doubt/)
    expect(await notice.getByRole('link').getAttribute('title')).toBe(child)
  })

  test('a cost that lacks a price never looks complete', async () => {
    const page = await open(await states().unpriced('unpriced'))
    expect(await figureText(page, 'Cost')).toBe('$0.25+')
    expect(await figureText(page, 'No price for')).toContain('home-made')
    expect(await page.getByRole('treeitem', { name: 'ask' }).innerText()).toContain('$0.25+')
    await (await stage.open('runs?definition_id=unpriced')).getByRole('cell', { name: '$0.25+' }).waitFor()
  })

  test('a scheduled run shows its tick', async () => {
    expect(await figureText(await open(await states().scheduled('ticking')), 'Scheduled for')).toMatch(/\d:\d\d:\d\d/)
  })

  test('a run that waits for a worker names its version', async () => {
    await stage.client.definitions.put({ id: 'unserved', body: { steps: [{ id: 'work', kind: 'task' }] } })
    const { run_id } = await stage.client.runs.start({ definitionId: 'unserved' })
    expect(await figureText(await open(run_id), 'Needs a worker for')).toBe('v1')
  })

  test('a loop that ran out says so', async () => {
    const page = await open(await states().exhausted('pages'))
    await page.locator('.container.loop').getByText('ran out').waitFor()
    await page.getByRole('treeitem', { name: /poll.*ran out/ }).waitFor()
  })

  test("a failure's stack keeps its lines, and its cause stays text", async () => {
    const page = await open(await states().thrown('thrown'))
    await node(page, 'call').click()
    expect(await value(page, 'Stack').innerText()).toBe('TypeError: fetch failed\n    at call (flow.ts:3:9)')
    expect(JSON.parse(await value(page, 'Cause').innerText())).toEqual({
      message: 'refused <b>\u001b[2J',
      code: 'ECONNREFUSED',
    })
  })
})
