import { Hono } from 'hono'
import { bearerAuth } from 'hono/bearer-auth'
import { bodyLimit } from 'hono/body-limit'
import type { StepwardEnv } from 'stepward'
import { engineClient } from 'stepward/server'
import { z } from 'zod'
import { order } from './workflow.ts'

const NewOrder = z.object({ id: z.uuidv4(), sku: z.string(), quantity: z.int().min(1).max(10), email: z.email() })

export const app = new Hono<{ Bindings: StepwardEnv }>()

// The customer's page makes the id. So a double click is one order, and nobody else can look it up.
app.post('/orders', bodyLimit({ maxSize: 1_000 }), async (c) => {
  const { success } = await c.env.NEW_ORDERS.limit({ key: c.req.header('cf-connecting-ip') ?? '' })
  if (!success) return c.json({ error: 'Too many orders. Try again in a minute.' }, 429)
  const { data, error } = NewOrder.safeParse(await c.req.json().catch(() => undefined))
  if (error) return c.json({ error: z.prettifyError(error) }, 400)

  const { id, sku, quantity, email } = data
  const product = await c.env.DB.prepare('SELECT 1 FROM products WHERE sku = ?').bind(sku).first()
  if (!product) return c.json({ error: 'There is no such product.' }, 404)
  await c.env.DB.prepare('INSERT OR IGNORE INTO orders (id, sku, quantity, email) VALUES (?, ?, ?, ?)')
    .bind(id, sku, quantity, email)
    .run()
  await engineClient(c.env).runs.start(order, { id }, { idempotencyKey: `order:${id}` })
  return c.json({ url: `/orders/${id}` }, 202)
})

app.get('/orders/:id', async (c) => {
  const found = await c.env.DB.prepare('SELECT status, pay_url FROM orders WHERE id = ?')
    .bind(c.req.param('id'))
    .first()
  return found ? c.json(found) : c.json({ error: 'There is no such order.' }, 404)
})

app.use('/staff/*', (c, next) => bearerAuth<{ Bindings: StepwardEnv }>({ token: c.env.STAFF_TOKEN })(c, next))

app.post('/staff/orders/:id/:verdict{(?:approve|reject)}', async (c) => {
  const { id, verdict } = c.req.param()
  const { outcome } = await engineClient(c.env).events.publish({ event: verdict, key: id })
  return c.json({ outcome })
})
