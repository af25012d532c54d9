import { readFileSync } from 'node:fs'
import { beforeAll, describe, expect, test } from 'vitest'
import { workflow } from '../../src/sdk/index.ts'
import { CHROMIUM } from '../support/chromium.ts'
import { button, hasState, isLoaded, node, nodeHasState, value } from './browser.ts'
import { useStage } from './stage.ts'
import { claim, claims, echo, largeValue, manyItems, manyNodes, TEN_THOUSAND } from './workflows.ts'

describe.skipIf(!CHROMIUM)('the run page', () => {
  const stage = useStage()
  const insurance = claims()
  const family = workflow({ id: 'family' }).subworkflow('child', { definition: echo })
  beforeAll(() => stage.serve(insurance, family, echo, manyItems))

  async function openWaitingClaim(id: string) {
    const { run_id } = await stage.client.runs.start(insurance, claim(id))
    const page = await stage.open(`runs/${run_id}`)
    await page.getByText(`Waiting for the event approved or rejected with the key ${id}`).waitFor()
    return { page, run_id }
  }

  /** A run whose `at_most_once` step began and never reported. */
  async function openUnknownOutcome() {
    const { api } = stage.engine
    const steps = [{ id: 'transfer', kind: 'task', effect: 'at_most_once' }]
    await api.post('/definitions', { id: 'payout', body: { steps, output: '${steps.transfer.output}' } })
    const { run_id } = await api.post('/runs', { definition_id: 'payout' })
    const { leases } = await api.post('/steps/claim', { worker_id: 'w', run_id, wait_ms: 10_000 })
    await api.post(`/steps/${leases[0].lease_id}/started`, {})
    await api.post(`/runs/${run_id}/cancel`, {})
    const page = await stage.open(`runs/${run_id}`)
    await button(page, 'Retry').click()
    await button(page, 'Retry run').click()
    await page.getByRole('alert').getByText('transfer (its outcome is unknown)').waitFor()
    return { page, run_id }
  }

  test('shows attempts, spans and cost, and follows the run to its end once the event is sent', async () => {
    const { page } = await openWaitingClaim('C-1')
    await nodeHasState(page, 'approval', 'waiting')
    await nodeHasState(page, 'pay', 'not reached')
    await page.getByRole('treeitem', { name: /write_verdict.*7\.1K.*\$0\.0321/ }).waitFor()
    expect(await page.getByRole('treeitem', { name: 'assess' }).innerText()).toMatch(/12\.1K\s+\$0\.0501/)
    await page.getByRole('treeitem', { name: 'failed fraud' }).click()
    await page.getByText('retryable: the scoring service answered 503').waitFor()
    await node(page, 'reserve').click()
    expect(JSON.parse(await value(page, 'Output').innerText())).toEqual({ reserved: 1_840 })
    await button(page, 'Back to the run').click()

    await button(page, 'Send event').click()
    await page.getByLabel('Payload').fill('{"by": 9007199254740993}')
    await button(page, 'Send').click()
    await page.getByRole('alert').getByText('JSON parsing would change').waitFor()
    await page.getByLabel('Payload').fill('{"by": "finance"}')
    await button(page, 'Send').click()
    await hasState(page, 'succeeded')
    expect(JSON.parse(await value(page, 'Output').innerText())).toEqual({ paid: 1_840, by: 'finance' })
  })

  test('an event meant for one wait is not sent to the next', async () => {
    const wait = { kind: 'wait_event', event: 'approved', key: 'draft', timeout_ms: 3_600_000 }
    await stage.client.definitions.put({
      id: 'drafts',
      body: {
        steps: [
          { id: 'first', ...wait },
          { id: 'second', ...wait },
        ],
      },
    })
    const { run_id } = await stage.client.runs.start({ definitionId: 'drafts' })
    const page = await stage.open(`runs/${run_id}`)
    await button(page, 'Send event').click()
    await stage.client.runs.signal(run_id, { event: 'approved' })
    await page.locator('[data-node="second"].tone-waiting').waitFor()
    await button(page, 'Send').click()
    await page.getByRole('alert').getByText('first').waitFor()
    expect((await stage.client.runs.get(run_id)).run.status).toBe('running')
  })

  test('pauses, resumes, cancels with compensation, and retries', async () => {
    const { page, run_id } = await openWaitingClaim('C-2')
    await button(page, 'Pause').click()
    await hasState(page, 'paused')
    await button(page, 'Resume').click()
    await hasState(page, 'waiting')
    await button(page, 'Cancel').click()
    await button(page, 'Cancel run').click()
    await hasState(page, 'cancelled')
    await page.getByText('release undid reserve').waitFor()

    await button(page, 'Retry').click()
    await button(page, 'Retry run').click()
    await node(page, 'assess').getByText('kept').waitFor()
    const retry = page.url()
    await page.getByTitle(run_id).click()
    await page.getByRole('link', { name: 'Open its retry' }).click()
    expect(page.url()).toBe(retry)
  })

  test('a step with an unknown outcome can be settled by hand', async () => {
    const { page } = await openUnknownOutcome()
    await page.getByLabel('settle it by hand').check()
    await page.getByLabel('Output of transfer').fill('{"reference": "TX-1"}')
    await page.getByText('Kept, and not paid for again: 1 step').waitFor()
    await button(page, 'Retry run').click()
    await hasState(page, 'succeeded')
    await node(page, 'transfer').getByText('settled by hand').waitFor()
    expect(JSON.parse(await value(page, 'Output').innerText())).toEqual({ reference: 'TX-1' })
  })

  test('what was typed is not dropped in silence when someone else retried first', async () => {
    const { page, run_id } = await openUnknownOutcome()
    await page.getByText('In doubt: 1 step').waitFor()
    await page.getByLabel('settle it by hand').check()
    await page.getByLabel('Output of transfer').fill('"mine"')
    const theirs = await stage.client.runs.retry(run_id, { outputs: { transfer: 'theirs' } })
    await button(page, 'Retry run').click()
    await page.getByText('Someone else retried this run first.').waitFor()
    expect(await page.getByLabel('Output of transfer').inputValue()).toBe('"mine"')
    await page.getByRole('link', { name: 'Open their retry' }).click()
    expect(page.url()).toContain(theirs.run_id)
  })

  test('the retry of a run that succeeded offers its failed items, and says what another start would repeat', async () => {
    const { api } = stage.engine
    const body = { id: 'check', kind: 'wait_event', event: 'go', key: '${item}', timeout_ms: 1 }
    const each = { id: 'each', kind: 'foreach', over: 'input', tolerate: { count: 1 }, body }
    await api.post('/definitions', { id: 'records', body: { steps: [{ id: 'nap', kind: 'sleep', ms: 0 }, each] } })
    const { run_id } = await api.post('/runs?wait_ms=20000', { definition_id: 'records', input: ['bad'] })
    const page = await stage.open(`runs/${run_id}`)
    await button(page, 'Retry').click()
    await page.getByText('Run again: 1 step').waitFor()
    await page.getByLabel('Begin at').selectOption('nap')
    await page.getByText('Run again: 2 steps').waitFor()
    await page.getByLabel('Begin at').selectOption('')
    await button(page, 'Retry run').click()
    await node(page, 'nap').getByText('kept').waitFor()
  })

  test('or forced to run again', async () => {
    const { page } = await openUnknownOutcome()
    await page.getByLabel('Force').check()
    await button(page, 'Retry run').click()
    await page.getByText('Waiting for a worker to take transfer.').waitFor()
  })

  test('links a parent and its child', async () => {
    const { run_id } = await stage.client.runs.startAndWait(family, 'hello')
    const page = await stage.open(`runs/${run_id}`)
    await node(page, 'child').click()
    await page.getByRole('region', { name: 'Details' }).getByRole('link').click()
    await node(page, 'echo').waitFor()
    await page.getByTitle(run_id).click()
    await node(page, 'child').waitFor()
    expect(page.url()).toContain(run_id)
  })

  test('works by keyboard alone', async () => {
    const { page } = await openWaitingClaim('C-3')
    await isLoaded(page)
    const press = async (...keys: string[]) => {
      for (const key of keys) await page.keyboard.press(key)
    }
    const tabTo = async (selector: string) => {
      for (let tabs = 0; tabs < 30 && !(await page.locator(`${selector}:focus`).count()); tabs++) await press('Tab')
    }
    const inspects = (name: string) => page.getByRole('heading', { name, exact: true }).waitFor()
    await tabTo('[data-node]')
    await press('ArrowLeft', 'Enter')
    await inspects('assess')
    await tabTo('[role="tree"]')
    await press('ArrowRight')
    await inspects('plan')
    await press('ArrowLeft', 'ArrowLeft', 'ArrowDown')
    await inspects('approval')
    await press('Escape')
    await inspects('Run')
    await tabTo('.primary')
    await press('Enter', 'ArrowDown', 'Tab', 'Tab', 'Tab', 'Enter')
    await hasState(page, 'succeeded')
  })

  test('asks nothing while the run waits, drops its stream when hidden, and catches up when shown', async () => {
    const { page, run_id } = await openWaitingClaim('C-4')
    await page.clock.install()
    const stream = page.waitForRequest(/\/events/)
    await page.reload()
    await Promise.all([stream, isLoaded(page), value(page, 'Input').waitFor()])
    const requests: string[] = []
    page.on('request', (request) => requests.push(request.url()))
    // As long as any poll's delay. After a longer jump, which no keep-alive can follow, the stream would count as dead.
    await page.clock.fastForward('01:00')

    const setHidden = (hidden: boolean) =>
      page.evaluate((value) => {
        Object.defineProperty(document, 'hidden', { value, configurable: true })
        document.dispatchEvent(new Event('visibilitychange'))
      }, hidden)
    await Promise.all([
      page.waitForEvent('requestfailed', (request) => request.url().includes('/events')),
      setHidden(true),
    ])
    await stage.client.runs.signal(run_id, { event: 'approved' })
    await stage.client.runs.wait(run_id)
    await page.clock.fastForward('30:00')
    expect(requests).toEqual([])
    await setHidden(false)
    await hasState(page, 'succeeded')
  })

  test('says when the engine cannot be reached, and recovers', async () => {
    const { run_id } = await stage.client.runs.startAndWait(echo, 'x')
    const page = await stage.open('schedules')
    await page.getByText('No schedules').waitFor()
    await page.route('**/v1/api/**', (route) => route.abort())
    await page.goto(`${stage.engine.url}/#/runs/${run_id}`)
    await button(page, 'Try again').waitFor()
    await page.getByText('The engine is not answering').waitFor()
    await page.unrouteAll()
    await hasState(page, 'succeeded')
    expect(await page.getByRole('alert').count()).toBe(0)
  })

  test('follows 10,000 items, draws only those in view, and finds the one that failed', async () => {
    const { run_id } = await stage.client.runs.start(manyItems, TEN_THOUSAND)
    const page = await stage.open(`runs/${run_id}`)
    await page.getByText('10,000/10,000').waitFor()
    await isLoaded(page)
    expect(await page.locator('.timeline .total').innerText()).toBe('10,000 attempts')
    await node(page, 'row').click()
    await page.getByRole('treeitem', { name: 'failed rows[7777]', selected: true }).waitFor()
    expect(await value(page, 'Input').innerText()).toBe('7777')
    expect(await page.getByRole('treeitem').count()).toBeLessThan(50)
    await page.getByLabel('Find a step').fill('[9999')
    await page.getByRole('treeitem', { name: 'rows[9999]' }).click()
    expect(JSON.parse(await value(page, 'Output').innerText())).toEqual({ doubled: 19_998 })
  })

  test('draws 1,000 nodes, with the current one in view', async () => {
    const steps = manyNodes.body.steps.with(700, { id: 'long_nap', kind: 'sleep', ms: 3_600_000 })
    await stage.client.definitions.put({ id: manyNodes.id, body: { steps } })
    const { run_id } = await stage.client.runs.start({ definitionId: manyNodes.id })
    const page = await stage.open(`runs/${run_id}`)
    await page.locator('[data-node="long_nap"].tone-waiting').waitFor()
    expect(await page.locator('.node.tone-succeeded').count()).toBe(700)
    expect(await page.locator('.node.tone-idle').count()).toBe(299)
    const { x } = await node(page, 'long_nap').boundingBox()
    expect(x > 0 && x < 1_200).toBe(true)
  })

  test('shows the start of a 4 MiB value, and downloads all of it', async () => {
    const input = largeValue()
    const { run_id } = await stage.client.runs.startAndWait(echo, input)
    const page = await stage.open(`runs/${run_id}`)
    const output = page.getByRole('figure', { name: 'Output' })
    await output.getByText('Show more').click()
    expect((await value(page, 'Output').innerText()).length).toBeLessThan(50_000)
    const [download] = await Promise.all([page.waitForEvent('download'), output.getByText('Download').click()])
    expect(readFileSync(await download.path(), 'utf8') === JSON.stringify(input)).toBe(true)
  })
})
