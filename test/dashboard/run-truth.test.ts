import { describe, expect, test } from 'vitest'
import { workflow } from '../../src/sdk/index.ts'
import {
  CONTINUE,
  child,
  foreach,
  HOUR,
  MINUTE,
  parallel,
  range,
  sequence,
  task,
  tries,
  undoable,
  wait,
} from '../engine/nodes.ts'
import { driverOver, failing } from '../runs/driver.ts'
import { newEngine } from '../runs/engine.ts'
import { CHROMIUM } from '../support/chromium.ts'
import { button, expectAccessible, hasState, isLoaded, node, nodeHasState } from './browser.ts'
import { openInMemory } from './in-memory.ts'
import { useStage } from './stage.ts'

describe.skipIf(!CHROMIUM)('a run page tells the truth', () => {
  const stage = useStage()
  const engine = driverOver((method, path, body) => stage.engine.api.request(method, path, body), { wait_ms: 20_000 })
  const open = (runId, options = {}) => stage.open(`runs/${runId}`, options)
  const says = (page, text) => page.locator('.situation').getByText(text).first().waitFor()
  const rowOf = (page, name) => page.getByRole('treeitem', { name })
  const failWith = (lease, message, errorClass = 'fatal') =>
    engine.send(lease, 'fail', { error: { class: errorClass, message } })
  const ended = (runId) => engine.get(`/runs/${runId}/result?wait_ms=20000`)

  async function waitingChildren(runId, length) {
    const read = async () => (await engine.get(`/runs/${runId}?children=true`)).children.runs
    await expect.poll(read, { timeout: 20_000 }).toHaveLength(length)
    return (await read()).map(({ run }) => run.run_id)
  }

  async function reviews(fields = {}) {
    await engine.define('review', { steps: [wait('approve')], output: '${steps.approve.output}' })
    const steps = [foreach('each', child('one', 'review'), fields)]
    return engine.launch({ steps, output: '${steps.each.outputs}' }, [1, 2])
  }

  test('children wait, are paused by a double click on their parent, and are cancelled', async () => {
    const id = await reviews()
    const [first] = await waitingChildren(id, 2)
    const page = await open(id)
    await node(page, 'one').getByText('2 waiting').waitFor()
    await hasState(page, 'waiting')
    await says(page, /each\[1\].*Waiting for the event go/)
    await expectAccessible(page, 1360)

    // The second click comes once the button has become Resume.
    await button(page, 'Pause').click()
    await button(page, 'Resume').hover()
    await page.mouse.down({ clickCount: 2 })
    await page.mouse.up({ clickCount: 2 })
    await node(page, 'one').getByText('2 paused').waitFor()

    const childPage = await open(first)
    await childPage.getByRole('link', { name: 'Open its paused parent' }).waitFor()
    expect(await button(childPage, 'Resume').count()).toBe(0)

    await button(page, 'Cancel').click()
    await button(page, 'Cancel run').click()
    await page.locator('.progress').getByText('2 cancelled').waitFor()
    await node(page, 'one').getByText('2 cancelled').waitFor()
    expect(await page.getByRole('region', { name: 'Graph' }).innerText()).not.toContain('failed')
    const controls = (await engine.journal(id)).filter(({ kind }) => kind.endsWith('paused'))
    expect(controls.map(({ kind }) => kind)).toEqual(['run_paused'])
  })

  test("an approval for one child's wait never reaches the next, and its text outlasts the run", async () => {
    const id = await reviews({ concurrency: 1 })
    const [first] = await waitingChildren(id, 1)
    const page = await open(id)
    await button(page, 'Send event').click()
    await page.getByRole('dialog').getByText('each[0]/approve').waitFor()
    await page.getByLabel('Payload').fill('"for the first"')
    await engine.signal(first)
    await says(page, 'each[1]')
    await button(page, 'Send').click()
    await page.getByRole('alert').getByText('no open wait "each[0]/approve"').waitFor()

    const other = await open(id)
    await rowOf(other, 'each[1]').click()
    await button(other, 'Send to this child').click()
    await other.getByLabel('Payload').fill('"for the second"')
    await button(other, 'Send').click()
    expect((await ended(id)).output).toEqual([null, 'for the second'])
    await hasState(page, 'succeeded')
    expect(await page.getByLabel('Payload').inputValue()).toBe('"for the first"')
  })

  test("a parent says why its child's compensation is stuck, and then what was not undone", async () => {
    await engine.define('payment', [undoable('charge'), wait('settled')])
    const id = await engine.launch([child('pay', 'payment')])
    const terms = { definitions: ['payment'] }
    await engine.complete(await engine.lease(terms), 1)
    await engine.control(id, 'cancel')
    const page = await open(id)
    await says(page, /pay.*Waiting for a worker to take undo_charge/)
    await failWith(await engine.lease(terms), 'the bank is closed')
    await page.getByRole('region', { name: 'Not undone' }).getByText('the bank is closed').waitFor()
    await node(page, 'pay').getByText('not undone').waitFor()
    await ended(id)
    const list = await stage.open(`runs?root_run_id=${id}`)
    await expect.poll(() => list.getByText('1 step not undone').count(), { timeout: 20_000 }).toBe(2)
  })

  test('a run that succeeded shows what a child from code left undone when it lost a race', async () => {
    await engine.define('booking', [undoable('book'), wait('confirmed')])
    const race = (ctx) =>
      Promise.race([
        ctx.subworkflow('hotel', { definition: 'booking' }),
        ctx.waitFor('stay', { event: 'go', timeoutMs: HOUR }),
      ])
    const trip = workflow({ id: 'trip' }).agent('plan', race)
    await stage.serve(trip)
    const id = await engine.start('trip')
    const terms = { definitions: ['booking'] }
    await engine.complete(await engine.lease(terms), 1)
    await engine.signal(id, { step_key: 'plan/stay' })
    expect((await ended(id)).status).toBe('succeeded')
    const undoing = await engine.lease(terms)
    const page = await open(id)
    await page.getByText('is still undoing its steps').waitFor()
    await failWith(undoing, 'no refunds')
    await page.getByRole('region', { name: 'Not undone' }).getByText('plan/hotel/book').waitFor()
  })

  test("on a retry, a foreach's duration leaves out the time since its kept items ran", async () => {
    const past = newEngine({}, {}, { startMs: Date.now() - HOUR })
    const id = await past.launch([foreach('rows', task('load'))], [0, 1])
    await past.serve(failing('rows[1]'))
    await past.advance(4 * MINUTE)
    const retry = await past.retry(id)
    await past.serve()
    const page = await openInMemory(stage, past, { path: `runs/${retry}` })
    await rowOf(page, /rows\[0\].*kept/).waitFor()
    expect(await page.getByRole('treeitem').first().innerText()).toMatch(/^rows\s+2\s+1s$/)
  })

  test('Failures finds the steps that failed for good, and search finds error text', async () => {
    const body = sequence('steps', [task('load', tries(2, { initial_ms: 0 }))])
    const id = await engine.launch([foreach('rows', body, CONTINUE)], range(40))
    const resultOf = ({ input, attempt }) => {
      if (input % 15 === 1) return { error: { class: 'fatal', message: `row ${input} has no date` } }
      return input % 4 === 0 && attempt === 0 ? { error: { class: 'retryable', message: 'Busy' } } : { output: 1 }
    }
    await engine.serve(resultOf, { run_id: id, wait_ms: 0 })
    const page = await open(id)
    const finds = (text) => page.locator('.timeline .total').getByText(text, { exact: true }).waitFor()
    await isLoaded(page)
    await page.getByLabel('Find a step').fill('busy')
    await finds('9 found')
    await page.getByLabel('Find a step').fill('no date')
    await finds('3 found')
    await page.getByLabel('Find a step').fill('')
    await page.getByLabel('Failures').check()
    await finds('3 found')
    await rowOf(page, /rows\[16\]\/load.*row 16 has no date/).waitFor()
  })

  test('a branch that runs hides neither a backoff with its error nor a branch with no worker', async () => {
    const flaky = task('flaky', tries(2, { initial_ms: HOUR, max_ms: HOUR }))
    const id = await engine.launch([parallel('p', [flaky, task('busy'), task('render', { pool: 'gpu' })])])
    const [lease] = await engine.claim({ run_id: id })
    await failWith(lease, 'the scorer answered 503', 'retryable')
    const page = await open(id)
    await says(page, 'A worker is running p/busy.')
    await says(page, 'a worker of the pool gpu to take p/render')
    await says(page, 'Last error: the scorer answered 503')
    await node(page, 'flaky').click()
    await page.getByRole('region', { name: 'Details' }).getByText('the scorer answered 503').waitFor()
  })

  test('a compensating run says what failed, in a few lines however long the error', async () => {
    const id = await engine.launch([undoable('reserve'), task('ship')])
    await engine.complete(await engine.lease({ run_id: id }), 1)
    await failWith(await engine.lease({ run_id: id }), `${'a line of a long answer\n'.repeat(150)}the end`)
    const page = await open(id, { viewport: { width: 1360, height: 720 } })
    await says(page, 'Failed at ship')
    await says(page, 'Undoing its steps before it ends as failed')
    const { y, height } = await node(page, 'ship').boundingBox()
    expect(y + height).toBeLessThan(720)
    await button(page, 'Show all').click()
    await says(page, 'the end')
  })

  test("a failed child leads to its root's Retry, and a key that only reads is offered nothing", async () => {
    await engine.define('shipping', [task('label')])
    const id = await engine.launch([child('ship', 'shipping')])
    const lease = await engine.lease({ definitions: ['shipping'] })
    const { key } = await engine.post('/keys', { scopes: ['read'] })
    const viewer = await stage.newPage()
    await viewer.goto(`${stage.engine.url}/#key=${key}`)
    await viewer.getByRole('navigation').first().waitFor()
    await viewer.goto(`${stage.engine.url}/#/runs/${id}`)
    await nodeHasState(viewer, 'ship', 'running')
    expect(await viewer.locator('.heading .actions').innerText()).toBe('')

    await failWith(lease, 'no such address')
    await ended(id)
    const page = await open(lease.run_id)
    await page.getByRole('link', { name: 'Retry its root run' }).click()
    await page.getByText('ship/label').waitFor()
    await hasState(viewer, 'failed')
    expect(await viewer.locator('.heading .actions').innerText()).toBe('')
    await button(page, 'Retry run').click()
    await page.getByTitle(id).waitFor()
  })
})
