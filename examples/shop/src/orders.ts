// The shop's own records. Each change may be made twice with no harm, since a step may run again.
import { StepFailure, type StepwardEnv } from 'stepward'

export type Line = { name: string; cents: number; quantity: number }

type Status = 'sold_out' | 'awaiting_payment' | 'paid' | 'ready_to_ship'

export async function reserve(env: StepwardEnv, id: string): Promise<Line> {
  const [, held] = await env.DB.batch<Line>([
    env.DB.prepare(
      'UPDATE orders SET held = quantity WHERE id = ? AND quantity - held <= (SELECT stock FROM products WHERE sku = orders.sku)',
    ).bind(id),
    env.DB.prepare('SELECT name, cents, quantity FROM orders JOIN products USING (sku) WHERE id = ? AND held').bind(id),
  ])
  if (held?.results[0]) return held.results[0]
  await setStatus(env, id, 'sold_out')
  throw new StepFailure('sold out', { class: 'fatal' })
}

export async function release(env: StepwardEnv, id: string): Promise<void> {
  await env.DB.prepare("UPDATE orders SET held = 0, status = 'cancelled', pay_url = NULL WHERE id = ?").bind(id).run()
}

export async function setStatus(env: StepwardEnv, id: string, status: Status, payUrl: string | null = null) {
  await env.DB.prepare('UPDATE orders SET status = ?, pay_url = ? WHERE id = ?').bind(status, payUrl, id).run()
}

/** The address stays in D1, and so out of the run's journal. */
export async function mail(env: StepwardEnv, id: string, subject: string, text: string): Promise<void> {
  const to = await env.DB.prepare('SELECT email FROM orders WHERE id = ?').bind(id).first<string>('email')
  if (to) await env.MAIL.send({ from: env.MAIL_FROM, to, subject, text })
}
