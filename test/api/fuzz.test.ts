import * as fc from 'fast-check'
import { afterAll, expect, test } from 'vitest'
import { isObject } from '../../src/common/json.ts'
import { parseLeaseId } from '../../src/wire/lease-id.ts'
import { startTestEngine } from '../support/engine.ts'
import { leaseOne, task } from './fixtures.ts'
import { tour } from './tour.ts'

// For a longer hunt: FUZZ_CASES=300 FUZZ_SEED=2 npm test -- test/api/fuzz
const CASES_PER_REQUEST = Number(process.env.FUZZ_CASES ?? 15)
const SEED = Number(process.env.FUZZ_SEED ?? 1)

const ODD_TEXT = [
  '',
  ' ',
  '__proto__',
  'constructor',
  'toString',
  '../..',
  '%',
  '\0',
  '\ud800',
  '😀',
  '${',
  '-1',
  '1e400',
]
const oddText = fc.oneof(
  fc.constantFrom(...ODD_TEXT, 'é'.repeat(500), 'x'.repeat(20_000)),
  fc.string({ unit: 'binary' }),
  fc.base64String(),
)

/** As JSON text, since some of these have no JavaScript value. */
const oddJson = fc.oneof(
  oddText.map((text) => JSON.stringify(text)),
  fc.constantFrom('null', 'true', '0', '-1', '0.5', '1e308', '1e400', '9007199254740991', '9007199254740993'),
  fc.constantFrom('[]', '[null]', '{}', '{"__proto__":{"polluted":1}}', '{"constructor":null,"toString":1}'),
  fc.constantFrom(99, 101, 50_000).map((levels) => '{"a":['.repeat(levels / 2) + ']}'.repeat(levels / 2)),
  fc.json({ maxDepth: 3 }),
)

function placesIn(value, place = []) {
  const members = typeof value === 'object' && value !== null ? Object.entries(value) : []
  return [place, ...members.flatMap(([key, member]) => placesIn(member, [...place, key]))]
}

/** The value's JSON, with `change` rewriting the JSON of what lies at `place`. */
function rewrite(value, [next, ...rest], change) {
  if (next === undefined) return change(value)
  const members = Object.entries(value).map(([key, member]) => {
    const text = key === next ? rewrite(member, rest, change) : JSON.stringify(member)
    return Array.isArray(value) ? text : `${JSON.stringify(key)}:${text}`
  })
  return Array.isArray(value) ? `[${members}]` : `{${members}}`
}

function spoiledBodies(body) {
  const place = fc.constantFrom(...placesIn(body))
  const withMember = (value, key, json) =>
    isObject(value) ? JSON.stringify({ ...value, [key]: '<here>' }).replace('"<here>"', () => json) : json
  const text = JSON.stringify(body)
  return fc.oneof(
    { weight: 6, arbitrary: fc.tuple(place, oddJson).map(([at, json]) => rewrite(body, at, () => json)) },
    {
      weight: 2,
      arbitrary: fc
        .tuple(place, oddText, oddJson)
        .map(([at, key, json]) => rewrite(body, at, (value) => withMember(value, key, json))),
    },
    { weight: 1, arbitrary: fc.nat(text.length).map((length) => text.slice(0, length)) },
  )
}

/** An odd id in the path, or an odd value for a parameter. */
function spoiledTargets(target) {
  const [path, query] = target.split('?')
  const segments = path.split('/')
  const encoded = oddText.map((text) => encodeURIComponent(text.toWellFormed()).slice(0, 4_000))
  const names = [...new URLSearchParams(query).keys(), 'cursor', 'project']
  return fc.oneof(
    fc.tuple(fc.constantFrom(...names), encoded).map(([name, text]) => `${path}?${name}=${text}`),
    encoded.map((text) => segments.toSpliced(4, 1, text).join('/')),
  )
}

const engine = await startTestEngine()
afterAll(() => engine.stop())

async function send(method, target, body) {
  const response = await fetch(engine.url + target, {
    method,
    headers: { authorization: `Bearer ${engine.key}` },
    body,
  })
  return { status: response.status, text: await response.text() }
}

/** The lease or run that the tour used up, and a new one, so that a spoiled request can get as far as being stored. */
async function freshSubject(target, body) {
  const { api } = engine
  const [, , , kind, id, action] = target.split(/[/?]/)
  if (kind === 'steps' && (action || body.items)) {
    return [body.items?.[0].lease_id ?? id, (await leaseOne(api, 'job', 'fuzz')).lease_id]
  }
  if (kind !== 'runs' || !['signal', 'cancel', 'retry'].includes(action)) return []
  const start = { definition_id: action === 'retry' ? 'job' : 'order', version: 1, input: { order: 'fuzz' } }
  const { run_id } = await api.post('/runs', start)
  if (action === 'retry') await api.post(`/runs/${run_id}/cancel`)
  return [id, run_id]
}

test('no spoiled request is a fault, even for one item of a batch', {
  timeout: 5_000 * CASES_PER_REQUEST,
}, async () => {
  const requests = []
  await tour(async (method, target, body) => {
    requests.push({ method, target, body })
    const { text } = await send(method, target, JSON.stringify(body))
    return target.endsWith('/metrics') ? text : JSON.parse(text)
  })
  await engine.api.put('/hooks/h', requests.find(({ target }) => target === '/v1/api/hooks/h').body)
  await engine.api.post('/definitions?project=fuzz', task('job'))

  const faults = []
  for (const { method, target, body } of requests.filter(({ target }) => !/healthz|openapi/.test(target))) {
    // A claim that finds nothing would wait.
    const valid = body?.wait_ms ? { ...body, wait_ms: 0 } : body
    const byTarget = spoiledTargets(target).map((spoiled) => [spoiled, JSON.stringify(valid)])
    const byBody = valid && { weight: 5, arbitrary: spoiledBodies(valid).map((spoiled) => [target, spoiled]) }
    const cases = await fc.sample(byBody ? fc.oneof(byTarget, byBody) : byTarget, {
      seed: SEED,
      numRuns: CASES_PER_REQUEST,
    })
    for (const spoiled of cases) {
      const [spent, fresh] = await freshSubject(target, valid)
      const [path, text] = spoiled.map((part) => (spent ? part?.replaceAll(spent, fresh) : part))
      const answer = await send(method, path, text)
      if (answer.status >= 500 || /"error":"(internal_error|unavailable)"/.test(answer.text)) {
        faults.push(`${method} ${path.slice(0, 200)} ${text?.slice(0, 600)}`)
      }
    }
  }
  expect(faults, `seed ${SEED}`).toEqual([])
  expect(engine.logs).toEqual([])
})

test('a lease id with a wrong token, or for the wrong run, is refused, and the real one still works', async () => {
  const { api } = engine
  await api.post('/definitions?project=forgery', task('job'))
  const { lease_id, run_id } = await leaseOne(api, 'job', 'forgery')
  const other = await leaseOne(api, 'job', 'forgery')
  const forged = [...lease_id].flatMap((character, index) => [
    lease_id.slice(0, index) + (character === '1' ? '2' : '1') + lease_id.slice(index + 1),
    lease_id.slice(0, index + 1).slice(0, lease_id.length - 1),
    other.lease_id.slice(0, index) + lease_id.slice(index),
  ])
  const parts = ({ runId, token } = {}) => `${runId} ${token}`
  const real = [lease_id, other.lease_id].map((id) => parts(parseLeaseId(id)))
  const items = [...forged, run_id, `${lease_id}0`]
    .filter((id) => !real.includes(parts(parseLeaseId(id))))
    .map((id) => ({ lease_id: id, type: 'complete', output: 'forged' }))
  const { answers } = await api.post('/steps/report', { worker_id: 'w', items })
  expect(answers.filter(({ error }) => error !== 'not_found' && error !== 'conflict')).toEqual([])
  expect(await api.post(`/steps/${lease_id}/complete`, {})).toMatchObject({ run_status: 'succeeded' })
})
