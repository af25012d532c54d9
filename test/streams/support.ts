import { EventSourceParserStream } from 'eventsource-parser/stream'
import { handleRequest } from '../../src/server/router.ts'
import { drainPromises } from '../../src/testing/memory/index.ts'

export const PUBLIC_URL = { STEPWARD_PUBLIC_URL: 'https://engine.test/' }

/** A heartbeat with chunks. */
export const write = (engine, lease, chunk_offset, ...chunks) =>
  engine.send(lease, 'heartbeat', { chunks, chunk_offset })

/** Every event that is stored, page by page. */
export async function stored(engine, runId, query = '') {
  const events = []
  for (let page = { has_more: true }; page.has_more; events.push(...page.events)) {
    const after = page.last_id === undefined ? query : `&after=${page.last_id}`
    page = await engine.get(`/runs/${runId}/stream?follow=false${after}`)
  }
  return events
}

/** Chunks as themselves, and a reset as `reset <step key>`. */
export const brief = (events) =>
  events.map(({ type, step_key, chunk }) => (type === 'chunk' ? chunk : `reset ${step_key}`))

/** Reads a response's server-sent events into `events` as they come. `arrivals` has the time of each. */
export function collect(response, now = Date.now) {
  const reader = { events: [], arrivals: [], end: undefined, closed: false }
  const messages = response.body.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream())
  reader.done = (async () => {
    for await (const { event, data } of messages) {
      if (event === 'end') reader.end = JSON.parse(data)
      else reader.arrivals[reader.events.push(JSON.parse(data)) - 1] = now()
    }
    reader.closed = true
  })()
  return reader
}

export async function follow(engine, runId, query = '', headers = {}) {
  const reader = collect(await engine.fetch('GET', `/runs/${runId}/stream${query}`, undefined, headers), engine.now)
  await drainPromises()
  return reader
}

/** A request with no key, to a path of the API or to a whole URL. */
export const anonymous = (engine, target, init = {}) =>
  handleRequest(
    new Request(target.startsWith('/') ? `http://engine.test/v1/api${target}` : target, init),
    engine.world.platform,
  )
