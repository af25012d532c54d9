import { Webhook } from 'standardwebhooks'
import { expect } from 'vitest'
import { ALERT_TYPES } from '../../src/wire/alerts.ts'
import { fail } from '../engine/nodes.ts'
import { SECRET } from '../push/loopback.ts'
import { newEngine } from '../runs/engine.ts'

export const URL_OF_RECEIVER = 'https://receiver.test/alerts'
export const ALL = ALERT_TYPES

/** The engine in memory, and a receiver at every address. */
export function engineWithReceiver(variables = {}, worldOptions = {}) {
  const engine = newEngine(variables, {}, worldOptions)
  const receiver = {
    /** Each try. */
    calls: [],
    answer: (_call) => new Response('ok'),
  }
  engine.world.outside = async (url, { headers, body }) => {
    const call = { url, headers, body, id: headers['webhook-id'], message: JSON.parse(body), at: engine.now() }
    receiver.calls.push(call)
    return receiver.answer(call)
  }
  return {
    ...engine,
    receiver,
    alert: (on, fields = {}, name = 'ops') =>
      engine.put(`/alerts/${name}`, { on, url: URL_OF_RECEIVER, secret: SECRET, ...fields }),
    /** Each message once, however often it was tried. */
    messages: () => [...new Map(receiver.calls.map(({ id, message }) => [id, message])).values()],
    deliveries: async (query = '') => (await engine.get(`/alerts/ops/deliveries${query}`)).deliveries,
    /** Starts a run that fails at once with that text. */
    failRun: (text = 'boom', fields = {}) => engine.launch([fail('stop', '${input.text}')], { text }, fields),
    sweep: () => engine.post('/sweep', {}),
  }
}

/** The library refuses a time that is not the real one, so this compares what it would sign. */
export function expectSigned({ id, headers, body }, secret = SECRET) {
  const sentAt = new Date(Number(headers['webhook-timestamp']) * 1_000)
  expect(headers['webhook-signature']).toBe(new Webhook(secret).sign(id, sentAt, body))
}

export const status = (code) => () => new Response('a private page', { status: code })
export const total = (messages) => messages.reduce((sum, { count }) => sum + count, 0)
export const incidentsOf = (messages) => messages.flatMap(({ data, others }) => [data, ...others])
