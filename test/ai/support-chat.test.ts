import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { chromium } from 'playwright-core'
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest'
import { startModelServer } from '../agent/model-server.ts'
import { button, expectAccessible } from '../dashboard/browser.ts'
import { CHROMIUM } from '../support/chromium.ts'
import { EXAMPLE, serveExample } from './example.ts'

const PATIENTLY = { timeout: 30_000 }

const browser = await chromium.launch({ executablePath: CHROMIUM, args: ['--disable-gpu', '--disable-quic'] })
const faults = []

afterEach(async () => {
  await Promise.all(browser.contexts().map((context) => context.close()))
  expect(faults.splice(0)).toEqual([])
})
afterAll(() => browser.close())

async function open(url) {
  const page = await browser.newPage({ viewport: { width: 400, height: 700 } })
  page.on('pageerror', (error) => faults.push(error.stack))
  await page.goto(url)
  return page
}

async function send(page, text) {
  await page.getByLabel('Message').fill(text)
  await button(page, 'Send').click()
}

const linesOf = (page) => page.getByRole('log').locator('p').allTextContents()
const shows = (page, ...lines) => expect.poll(() => linesOf(page), PATIENTLY).toEqual(lines)
const isIdle = (page) => page.locator('#send:enabled').waitFor()

test('the workflow is under 60 lines', () => {
  expect(readFileSync(join(EXAMPLE, 'src/workflow.ts'), 'utf8').split('\n').length).toBeLessThanOrEqual(60)
})

describe('with a key', async () => {
  /** Each request waits for the test to answer it. */
  const replies = []
  const model = await startModelServer((_, reply) => replies.push(reply))
  const example = await serveExample()
  const { staff } = example

  beforeAll(() => example.start({ OPENAI_API_KEY: 'test', OPENAI_BASE_URL: model.url }))
  afterAll(() => example.stop().finally(model.stop))
  afterEach(() => {
    expect(replies.splice(0), 'model calls that no test expected').toEqual([])
    staff.length = 0
  })

  async function nextCall() {
    await expect.poll(() => replies.length, PATIENTLY).toBeGreaterThan(0)
    return replies.shift()
  }

  /** The customer asks, the model calls the tool, and staff open the link. */
  async function askForRefund(page) {
    await send(page, 'Refund A-1')
    const { send: write, finish } = await nextCall()
    const call = { index: 0, id: 'c', type: 'function', function: { name: 'refund', arguments: '{"order":"A-1"}' } }
    write({ choices: [{ index: 0, delta: { tool_calls: [call] } }] })
    finish('')
    await shows(page, 'Refund A-1', 'refund: waiting for our staff to approve')
    return staff[0].match(/http\S+/)[0]
  }

  test('a reload in mid-answer shows the answer once and whole, as text', async () => {
    const page = await open(example.url)
    await send(page, 'Hello')
    const reply = await nextCall()
    reply.text('One <b>')
    await shows(page, 'Hello', 'One <b>')
    await page.reload()
    await shows(page, 'Hello', 'One <b>')
    reply.finish('two')
    await shows(page, 'Hello', 'One <b>two')
    await isIdle(page)
    await page.reload()
    await isIdle(page)
    await shows(page, 'Hello', 'One <b>two')
  })

  test('opening the link decides nothing, and two clicks on Approve approve one thing', async () => {
    const page = await open(example.url)
    const link = await askForRefund(page)
    const tabs = [await open(link), await open(link)]
    await tabs[0].reload()
    const { waits } = await example.runOf(page)
    expect(waits.map(({ event }) => event)).toContain('tool_approval')
    expect(staff).toHaveLength(1)
    for (const tab of tabs) {
      await button(tab, 'Approve').click()
      await tab.getByText('Decided: Approve').waitFor()
    }
    ;(await nextCall()).finish('Refunded.')
    await shows(page, 'Refund A-1', 'refund: done', 'Refunded.')
    expect(staff.slice(1)).toEqual(['Refunded $40 for A-1.'])
    expect(example.output()).not.toContain(new URL(link).searchParams.get('token'))
  })

  test('Stop aborts the model call within a second, and ends the turn but not the run', async () => {
    const page = await open(example.url)
    await send(page, 'Hello')
    const reply = await nextCall()
    reply.text('Half')
    await shows(page, 'Hello', 'Half')
    const abortedAt = new Promise((resolve) => reply.response.on('close', () => resolve(Date.now())))
    const pressedAt = await button(page, 'Stop').evaluate((stop) => {
      stop.click()
      return Date.now()
    })
    expect((await abortedAt) - pressedAt).toBeLessThan(1_000)
    await send(page, 'Again')
    ;(await nextCall()).finish('Whole')
    await shows(page, 'Hello', 'Half', 'Again', 'Whole')
    expect(model.requests.at(-1).messages.slice(1)).toMatchObject(
      ['Hello', 'Half', 'Again'].map((content) => ({ content })),
    )
  })

  test('the ceiling ends the conversation, and a long page scrolls to say so', async () => {
    const page = await open(example.url)
    await send(page, 'Hello '.repeat(600))
    ;(await nextCall()).finish('Costly', { prompt_tokens: 10, completion_tokens: 1_000_000 })
    await page.getByRole('alert').getByText('This conversation has ended.').waitFor()
    const [alert, form] = await Promise.all([page.getByRole('alert').boundingBox(), page.locator('form').boundingBox()])
    expect(alert.y + alert.height).toBeLessThanOrEqual(form.y)
    expect((await example.runOf(page)).run.error_code).toBe('max_cost_usd')
  })

  test('killing the engine in mid-answer repeats that model call, and no call before it', async () => {
    const page = await open(example.url)
    await button(await open(await askForRefund(page)), 'Approve').click()
    ;(await nextCall()).text('Half')
    await shows(page, 'Refund A-1', 'refund: done', 'Half')
    await example.kill()
    await example.start({ OPENAI_API_KEY: 'test', OPENAI_BASE_URL: model.url })
    ;(await nextCall()).finish('Whole')
    await shows(page, 'Refund A-1', 'refund: done', 'Whole')
    await isIdle(page)
    expect(model.requests.at(-1)).toEqual(model.requests.at(-2))
    expect(staff.slice(1)).toEqual(['Refunded $40 for A-1.'])
  })

  test('without the key a script answers, says so, and is charged', async () => {
    await example.kill()
    await example.start({})
    const page = await open(example.url)
    await page.getByText('A scripted model answers here.').waitFor()
    await send(page, 'Please refund order A-2')
    const before = ['Please refund order A-2', 'lookUpOrder: done']
    await shows(page, ...before, 'refund: waiting for our staff to approve')
    await button(await open(staff[0].match(/http\S+/)[0]), 'Deny').click()
    await shows(page, ...before, 'refund: not approved', 'I am sorry, the refund for A-2 was not approved.')
    await expectAccessible(page, 400)
    expect([staff.length, (await example.runOf(page)).run.cost_usd > 0]).toEqual([1, true])
  })
})
