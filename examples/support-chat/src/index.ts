import { Hono } from 'hono'
import type { StepwardEnv } from 'stepward'
import { createEngine, engineClient } from 'stepward/server'
import { modelOf } from './model.ts'
import { chat } from './workflow.ts'

export * from 'stepward/server'

const TOKEN_MS = 30 * 86_400_000

const app = new Hono<{ Bindings: StepwardEnv }>()

app.get('/model', (c) => c.json({ id: modelOf(c.env).modelId }))

// After this the page talks to the engine itself. Its token reaches this one run, and cannot approve a refund.
app.post('/chats', async (c) => {
  const { success } = await c.env.NEW_CHATS.limit({ key: c.req.header('cf-connecting-ip') ?? '' })
  if (!success) return c.json({ error: 'Too many chats. Try again in a minute.' }, 429)
  const { runs } = engineClient(c.env)
  const { run_id } = await runs.start(chat)
  const allow = ['stream', 'signal:message', 'signal:stop'] as const
  return c.json(await runs.createToken(run_id, { allow, expiresInMs: TOKEN_MS }))
})

export default createEngine({
  workflows: [chat],
  fetch: app.fetch,
  // After a crash the answer goes on when its lease has lapsed, and somebody is waiting for it.
  leaseMs: 5_000,
})
