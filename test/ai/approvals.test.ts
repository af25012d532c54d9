import { generateText, isStepCount, streamText } from 'ai'
import { describe, expect, test } from 'vitest'
import { durable } from '../../src/ai/index.ts'
import { DAY_MS } from '../../src/common/limits.ts'
import { call, fakeModel, say, start, toolOf } from './support.ts'

const [APPROVE, DENY] = [0, 1]

describe.each([
  { name: 'generateText', ask: generateText },
  { name: 'streamText', ask: streamText },
])('$name', ({ ask }) => {
  async function askForRefunds({ ofTool = {}, calls = [call('refund', { usd: 40 })], ...options } = {}) {
    const model = fakeModel(calls, say('Told'))
    const [requests, refunds] = [[], []]
    const settings = {
      model,
      tools: { refund: toolOf(({ usd }) => refunds.push(usd), ofTool) },
      toolApproval: { refund: 'user-approval' },
      onApproval: (request) => void requests.push(request),
      ...options,
    }
    const run = await start(
      async (ctx) => (await ask({ ...durable(ctx, 'ai', settings), prompt: 'hi', stopWhen: isStepCount(5) })).text,
    )
    await run.after(60_000)
    return { ...run, model, requests, refunds }
  }

  test.each([
    { form: 'a status' },
    { form: "a tool's function", toolApproval: { refund: ({ usd }) => (usd > 10 ? 'user-approval' : undefined) } },
    { form: 'one function', toolApproval: ({ toolCall }) => (toolCall.input.usd > 10 ? 'user-approval' : undefined) },
    { form: 'needsApproval', toolApproval: undefined, ofTool: { needsApproval: ({ usd }) => usd > 10 } },
  ])(
    'a call that $form leaves to a user waits with nothing awake, and runs once approved',
    async ({ form: _, ...options }) => {
      const run = await askForRefunds(options)
      expect(await run.after(3_600_000)).toMatchObject({ status: 'running', waiting_on: { reason: 'event' } })
      expect(run.requests).toMatchObject([{ question: 'Allow refund with {"usd":40}?', input: { usd: 40 } }])
      expect([run.refunds, run.engine.awake()]).toEqual([[], []])
      await run.choose(run.requests[0].link, APPROVE)
      expect(await run.after(1_000)).toMatchObject({ output: 'Told' })
      expect([run.refunds, run.requests.length, run.model.requests.length]).toEqual([[40], 1, 2])
      const token = new URL(run.requests[0].link).searchParams.get('token')
      expect(JSON.stringify([await run.events(), await run.engine.get(`/runs/${run.id}`)])).not.toContain(token)
    },
  )

  test('a timeout denies, and an earlier signal approves nothing', async () => {
    const gate = Promise.withResolvers()
    const early = () =>
      run.engine.open.post(`/runs/${run.id}/signal`, { event: 'tool_approval', payload: { choice: 'Approve' } })
    const run = await askForRefunds({ calls: [() => gate.promise, call('refund')] })
    await early()
    gate.resolve()
    expect(await run.after(DAY_MS - 1_000)).toMatchObject({ status: 'running' })
    expect(await run.after(10_000)).toMatchObject({ output: 'Told' })
    expect(run.model.results()).toEqual([{ type: 'execution-denied', reason: 'Nobody approved it in time.' }])
    expect(run.refunds).toEqual([])
  })

  test('each call has its own link, and a rule that changes its mind cannot undo a denial', async () => {
    let status = { type: 'user-approval', reason: 'Pay it back?' }
    const calls = [call('refund', { usd: 1 }, 'a'), call('refund', { usd: 2 }, 'b')]
    const run = await askForRefunds({ calls, toolApproval: () => status })
    await run.choose(run.requests[0].link, DENY)
    await run.after(60_000)
    status = 'approved'
    await run.choose(run.requests[1].link, APPROVE)
    expect(await run.after(1_000)).toMatchObject({ output: 'Told' })
    expect([run.refunds, run.requests.map(({ question }) => question)]).toEqual([[2], ['Pay it back?', 'Pay it back?']])
  })

  test('a choice made before the wait has opened counts', async () => {
    const sent = Promise.withResolvers()
    let link = ''
    const run = await askForRefunds({
      onApproval(request) {
        link = request.link
        return sent.promise
      },
    })
    await run.choose(link, APPROVE)
    sent.resolve()
    expect(await run.after(1_000)).toMatchObject({ output: 'Told' })
    expect(run.refunds).toEqual([40])
  })

  test('a retry sends a new link for a call that was still waiting, and none for one that was decided', async () => {
    const run = await askForRefunds({ calls: [call('refund', { usd: 1 }, 'a'), call('refund', { usd: 2 }, 'b')] })
    await run.choose(run.requests[0].link, APPROVE)
    let id = run.id
    for (const _ of [1, 2]) {
      await run.after(60_000)
      await run.engine.post(`/runs/${id}/cancel`, {})
      id = (await run.engine.post(`/runs/${id}/retry`, {})).run_id
    }
    await run.after(60_000)
    expect(run.requests.map(({ input }) => input.usd)).toEqual([1, 2, 2, 2])
    await run.choose(run.requests[3].link, APPROVE)
    await run.after(1_000)
    expect([(await run.engine.run(id)).output, run.refunds, run.requests.length]).toEqual(['Told', [1, 2], 4])
  })

  test.each([
    [APPROVE, DENY, 2],
    [DENY, APPROVE, 1],
  ])('of two calls that share an id, the denied one never runs (%i, %i)', async (first, second, denied) => {
    const run = await askForRefunds({ calls: [call('refund', { usd: 1 }), call('refund', { usd: 2 })] })
    await run.choose(run.requests[0].link, first)
    await run.after(60_000)
    await run.choose(run.requests[1].link, second)
    expect((await run.after(1_000)).status).toBe('succeeded')
    expect(run.refunds).not.toContain(denied)
  })

  test.each([
    { input: { note: 'x'.repeat(1_500), usd: 9_000 }, shows: /x{1500}","usd":9000\}\?$/ },
    { input: { note: '好'.repeat(5_000), usd: 9_000 }, shows: /好…","usd":9000\}\?\n\nThis is cut short/ },
    { input: { lines: Array(5_000).fill(1) }, shows: /1,?…\n\nThis is cut short/ },
  ])('a long input hides no other field, and the page says what it has cut (%#)', async ({ input, shows }) => {
    const { requests } = await askForRefunds({ calls: [call('refund', input)] })
    expect(requests).toMatchObject([{ input, question: expect.stringMatching(shows) }])
  })

  test('with nobody to send the link to, the body fails and says so', async () => {
    const run = await askForRefunds({ onApproval: undefined })
    expect((await run.after(0)).error).toContain('durable needs onApproval')
    expect(run.refunds).toEqual([])
  })
})
