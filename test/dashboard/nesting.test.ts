import { describe, expect, test } from 'vitest'
import { CHROMIUM } from '../support/chromium.ts'
import { button, expectAccessible, hasState, isLoaded, node, nodeHasState } from './browser.ts'
import { batch, deep, nestedRuns, orders, race, wide } from './nested.ts'
import { useStage } from './stage.ts'
import { TEN_THOUSAND } from './workflows.ts'

describe.skipIf(!CHROMIUM)('nested runs in the dashboard', () => {
  const stage = useStage()
  const runs = () => nestedRuns(stage.engine.api)
  const details = (page) => page.getByRole('region', { name: 'Details' })
  const inspects = (page, name: string) => details(page).getByRole('heading', { name, exact: true }).waitFor()
  const waitingOrders = (...amounts: number[]) =>
    runs().start(orders, batch(...amounts), runs().waitsFor(amounts.filter((amount) => amount > 500).length))

  async function open(runId: string, options = {}) {
    const page = await stage.open(`runs/${runId}`, options)
    await isLoaded(page)
    return page
  }

  /** The timeline as text: a line for each row, indented by its level. */
  const outline = (page) =>
    page.getByRole('treeitem').evaluateAll((rows) =>
      rows.map((row) => {
        const [name, state] = [row.querySelector('.text').textContent, row.querySelector('.state').ariaLabel]
        return `${' '.repeat(row.ariaLevel - 1)}${name} ${state}`
      }),
    )

  test('a definition shows its guards, rules, descriptions, rendered fields and on_failure', async () => {
    await Promise.all([orders, race].map((document) => stage.engine.api.post('/definitions', document)))
    const page = await stage.open('definitions/orders')
    await page.getByText(orders.description).waitFor()
    expect(await page.locator('.guard').allInnerTexts()).toEqual([
      'if item.amount < 0',
      'if item.amount > 500',
      'otherwise',
      'If the run fails',
    ])
    await page.getByText('each of input.orders · 1 may fail').waitFor()
    await page.locator('.on-failure [data-node="page"]').waitFor()
    await node(page, 'charge').click()
    await page.locator('.facts').getByText('Takes the payment').waitFor()

    await page.goto(`${stage.engine.url}/#/definitions/race`)
    await page.getByText('ends with pickup or courier').waitFor()
    expect(await node(page, 'rest').innerText()).toContain('sleep ${input.ms}')
  })

  test('items hold their own steps, and a tolerated one its compensation', async () => {
    const page = await open(await waitingOrders(40, -1, 900))
    expect(await outline(page)).toEqual([
      'orders waiting',
      ' orders[0] succeeded',
      '  charge succeeded',
      '  review succeeded',
      '   accept succeeded',
      '  ship succeeded',
      ' orders[1] failed',
      '  charge succeeded',
      '  review failed',
      '   refuse failed',
      '  charge/refund succeeded',
      ' orders[2] waiting',
      '  charge succeeded',
      '  review waiting',
      '   approval waiting',
    ])
    expect(await node(page, 'charge').innerText()).toContain('3 succeeded')
    expect(await node(page, 'approval').innerText()).toContain('1 waiting')
    await node(page, 'order').click()
    await inspects(page, 'orders[2]')
    await button(page, '1 failed').click()
    await inspects(page, 'orders[1]')
    await details(page).getByText('A-1 is negative').waitFor()
    await button(page, 'orders[1]/review/refuse').click()
    await inspects(page, 'orders[1]/review/refuse')
  })

  test('an event goes to the wait that was chosen, in the dialog or in the timeline', async () => {
    const runId = await waitingOrders(600, 700, 800)
    const openWaits = async () => (await stage.client.runs.get(runId)).waits.map(({ step_key }) => step_key)
    const page = await open(runId)
    await button(page, 'Send event').click()
    await page.getByRole('combobox', { name: 'Wait' }).selectOption({ label: 'orders[1]/review/approval (key A-1)' })
    await button(page, 'Send').click()
    await page.getByText('The event was delivered.').waitFor()
    expect(await openWaits()).toEqual(['orders[0]/review/approval', 'orders[2]/review/approval'])

    await page.getByTitle('orders[2]/review/approval').click()
    await button(page, 'Send to this wait').click()
    await button(page, 'Send').click()
    await expect.poll(openWaits, { timeout: 20_000 }).toEqual(['orders[0]/review/approval'])
  })

  test('any one of 1,500 open waits can be found and sent to', async () => {
    const wait = { id: 'reply', kind: 'wait_event', event: 'replied', key: 'party', timeout_ms: 600_000 }
    const steps = [{ id: 'guests', kind: 'foreach', over: 'input', max_items: 1_500, body: wait }]
    const document = { id: 'guests', body: { steps } }
    const page = await open(await runs().start(document, TEN_THOUSAND.slice(0, 1_500), ({ seq }) => seq > 1_500))
    await node(page, 'reply').getByText('1,500 waiting').waitFor()
    await page.getByLabel('Find a step').fill('[1499]')
    await page.getByRole('treeitem', { name: 'guests[1499]' }).click()
    await button(page, 'Send to this wait').click()
    await button(page, 'Send').click()
    await page.getByRole('treeitem', { name: 'succeeded guests[1499]' }).waitFor()
  })

  test('a compensation is inside the block that it cleaned up, or at the end if the run was undone', async () => {
    const undoable = (id) => ({ id, kind: 'task', compensate: { id: `un${id}` } })
    const fail = (id) => ({ id, kind: 'fail', message: 'no' })
    const steps = [
      { id: 'try', kind: 'sequence', on_error: 'continue', steps: [undoable('book'), fail('full')] },
      {
        id: 'outer',
        kind: 'sequence',
        steps: [{ id: 'inner', kind: 'sequence', steps: [undoable('pay'), fail('late')] }],
      },
    ]
    expect(await outline(await open(await runs().start({ id: 'undone', body: { steps } }, {})))).toEqual([
      'try failed',
      ' book succeeded',
      ' full failed',
      ' book/unbook succeeded',
      'outer failed',
      ' inner failed',
      '  pay succeeded',
      '  late failed',
      'outer/inner/pay/unpay succeeded',
    ])
  })

  test('the losers of a race are stopped and undone, and nothing looks like a failure', async () => {
    const page = await open(await runs().wonRace())
    expect(await outline(page)).toEqual([
      'delivery succeeded',
      ' pickup succeeded',
      ' courier stopped',
      '  book succeeded',
      '  arrival stopped',
      '  book/unbook succeeded',
      ' notify stopped',
      'thanks succeeded',
      ' rest succeeded',
    ])
    await page.getByText('ended by pickup').waitFor()
    await nodeHasState(page, 'gift', 'not taken')
    expect(await page.locator('.guard.taken').innerText()).toBe('otherwise')
    expect(await details(page).innerText()).toMatch(/were stopped.*stands\.\s+unbook undid delivery\/courier\/book/)
    await node(page, 'notify').click()
    await inspects(page, 'delivery/notify')
    expect(await page.locator('.tone-failed').count()).toBe(0)
  })

  test('on_failure is shown at work, takes its event, and comes last', async () => {
    const runId = await runs().start(orders, batch(-1, -2), runs().waitsFor(1))
    const page = await open(runId)
    await page.getByText('Running alert before it ends as failed.').waitFor()
    await button(page, 'Send event').click()
    await button(page, 'Send').click()
    await runs().work(runId)
    await hasState(page, 'failed')
    await nodeHasState(page, 'page', 'succeeded')
    await page.getByRole('tree').press('End')
    await inspects(page, 'alert/page')
  })

  test.each([
    ['light', 1360],
    ['dark', 360],
  ])('a failure 16 levels down is in view, and its link leads to it: %s, %i px', async (colorScheme, width) => {
    const runId = await runs().start(deep, [1])
    const { failed_step } = (await stage.client.runs.get(runId)).run
    const page = await open(runId, { colorScheme, viewport: { width, height: 900 } })
    const isInGraph = async () => {
      const [frame, box] = [await page.locator('.graph').boundingBox(), await node(page, 'bottom').boundingBox()]
      const within = (start, size) => box[start] >= frame[start] && box[start] + box[size] <= frame[start] + frame[size]
      return within('x', 'width') && within('y', 'height')
    }
    await expect.poll(isInGraph, { timeout: 20_000 }).toBe(true)
    await expectAccessible(page, width)

    await button(page, 'Fold level_2').click()
    expect(await node(page, 'bottom').count()).toBe(0)
    await page.locator('.situation').getByRole('button', { name: failed_step }).click()
    await inspects(page, failed_step)
    await expect.poll(isInGraph, { timeout: 20_000 }).toBe(true)
    const row = page.getByRole('treeitem', { level: 16, selected: true })
    expect(await row.locator('.text').evaluate((text) => text.scrollWidth <= text.clientWidth)).toBe(true)
  })

  test('a deep definition begins folded, and unfolds by keyboard', async () => {
    await stage.engine.api.post('/definitions', deep)
    const page = await stage.open('definitions/deep')
    await node(page, 'level_4').press('ArrowRight')
    expect(await node(page, 'level_5').count()).toBe(0)
    await page.keyboard.press('Enter')
    await node(page, 'level_5').waitFor()
  })

  test('a run that is set aside says why, and offers only to cancel', async () => {
    const runId = await waitingOrders(900)
    const page = await stage.open('schedules')
    await page.route(`**/runs/${runId}?*`, async (route) => {
      const json = await (await route.fetch()).json()
      json.run.waiting_on = { reason: 'set_aside', message: 'Set aside after a fault: <b>no frame</b>.' }
      await route.fulfill({ json })
    })
    await page.goto(`${stage.engine.url}/#/runs/${runId}`)
    await hasState(page, 'set aside')
    expect(await page.locator('.situation').innerText()).toContain('a fault: <b>no frame</b>.')
    expect(await page.locator('.heading .actions button').allInnerTexts()).toEqual(['Cancel'])
  })

  test('markup in a description, a guard and a message stays text', async () => {
    const markup = '<img src=x><b id=mine>bold</b>'
    const when = { path: 'input', op: 'eq', value: markup }
    const branches = [{ id: 'no', kind: 'fail', message: markup, description: markup, when }]
    const body = { steps: [{ id: 'pick', kind: 'switch', description: markup, branches }] }
    const page = await open(await runs().start({ id: 'marked', description: markup, body }, markup))
    await node(page, 'no').click()
    for (const place of ['.guard', '.node.title', '.node.step', '.situation', '.sheet .facts']) {
      expect(await page.locator(place).textContent()).toContain(markup)
    }
    expect(await page.locator('img, #mine').count()).toBe(0)
  })

  test('10,000 items of three steps are counted, and only the rows in view are drawn', async () => {
    await stage.engine.api.post('/definitions', wide)
    const { run_id } = await stage.client.runs.startAndWait({ definitionId: wide.id, input: TEN_THOUSAND })
    const page = await open(run_id)
    expect(await node(page, 'store').innerText()).toContain('9,999 succeeded')
    await node(page, 'check')
      .locator('.tally > span', { has: page.getByTitle('skipped') })
      .getByText('9,999')
      .waitFor()
    await node(page, 'check').click()
    await inspects(page, 'rows[7777]/check')
    await page.getByRole('treeitem', { name: 'failed check', selected: true }).waitFor()
    expect(await page.getByRole('treeitem').count()).toBeLessThan(50)
    await page.getByLabel('Failures').check()
    await expect.poll(() => outline(page), { timeout: 20_000 }).toEqual(['rows[7777]/check failed'])
  })
})
