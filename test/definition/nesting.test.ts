import { expect, test } from 'vitest'
import { parseJson } from '../../src/common/parse-json.ts'
import { render } from '../../src/definition/template.ts'
import { validateDocument } from '../../src/definition/validate.ts'
import { each, exists, fan, loop, many, pick, reader, refusalOfBody, seq, sleep, task, wait } from './nodes.ts'
import { nested, refusalOf } from './support.ts'

const [a, b] = [task('a'), task('b')]
const maybe = (node) => ({ ...node, when: exists() })
const child = (definition) => ({ id: 'c', kind: 'subworkflow', definition })
const rated = (max) => task('a', { rate: { key: 'k', max, per_ms: 1 } })
const refused = (field, message) => ({ error: 'bad_request', field, message: expect.stringContaining(message) })
const wrapped = (levels, leaf) => many(levels - 1, (n) => `s${n}`).reduce((inner, id) => seq(id, [inner]), leaf)

test.each([
  ['an earlier step of an outer sequence', [a, each(seq('s', [b, fan(reader('steps.a.output ?? steps.b.output'))]))]],
  ['a later step, in the round before', [loop(seq('s', [fan(reader('steps.b.output')), b]))]],
  ['a container around it, in the round before', [loop(seq('s', [each(reader('steps.each.outputs[0]'))]))]],
  ["the steps of a loop's body, in until", [loop(seq('s', [a]), { until: exists('steps.a.output.done') })]],
  ['its own steps, in the output of a sequence', [seq('s', [a], { output: '${steps.a.output}' })]],
  ['itself, in a nested end_when', [each(seq('s', [task('a', { end_when: exists('steps.a.output') })]))]],
  ['itself, in the compensation of a wait', [wait({ compensate: { id: 'undo', input: '${steps.w.output}' } })]],
  ['an outer item', [each(loop(each(reader('items.each.id ?? items.inner ?? iter.index'), { id: 'inner' })))]],
  ['an earlier step, in accept_since', [each(seq('s', [a, fan(wait({ accept_since: 'a' }))]))]],
])('a node reads %s', (_, steps) => {
  expect(refusalOfBody({ steps })).toBeUndefined()
})

test.each([
  [[seq('s', [a]), reader('steps.a')], 'steps[1].input', 'inside the sequence s. From outside, read steps.s.output.'],
  [[fan({ ...fan(a), id: 'inner' }), reader('steps.a')], 'steps[1].input', 'read steps.fan.inner.a.'],
  [[fan(each(seq('s', [a]))), reader('steps.a')], 'steps[1].input', 'read steps.fan.each.outputs.'],
  [[pick(maybe(a), reader('steps.a'))], 'steps[0].branches[1].input', 'Branches cannot read each other'],
  [[loop(fan(seq('s', [a]), reader('steps.a')))], 'steps[0].body.branches[1].input', 'cannot read each other'],
  [[seq('s', [reader('steps.a'), fan(a)])], 'steps[0].steps[0].input', 'declared later'],
  [[loop(each(seq('s', [reader('steps.a'), a])))], 'steps[0].body.body.steps[0].input', 'declared later'],
  [[seq('s', [reader('steps.s')])], 'steps[0].steps[0].input', 's has not ended'],
  [[loop(reader('steps.again'))], 'steps[0].body.input', 'again has not ended'],
  [[seq('s', [a], { when: exists('steps.a') })], 'steps[0].when.path', 'has not run at this point'],
  [[seq('s', [a], { end_when: exists('steps.a') })], 'steps[0].end_when.path', 'read steps.s.output'],
  [[loop(fan(a), { until: exists('steps.a') })], 'steps[0].until.path', 'read steps.fan.a.'],
  [[each(seq('s', [task('label'), reader('steps.lable')]))], 'steps[0].body.steps[1].input', 'Did you mean label?'],
  [[reader('steps[""]')], 'steps[0].input', 'steps has no'],
  [[reader('items.each')], 'steps[0].input', 'only in the body of a foreach'],
  [[each(reader('items.eahc'))], 'steps[0].body.input', 'Did you mean each?'],
  [[loop(a, { end_when: exists('iter.index') })], 'steps[0].end_when.path', 'the until of a loop'],
  [[reader('run.failed_step')], 'steps[0].input', 'only in on_failure'],
  [[loop(seq('s', [wait({ accept_since: 'a' }), a]))], 'steps[0].body.steps[0].accept_since', 'earlier step'],
  [[seq('s', [a]), wait({ accept_since: 'a' })], 'steps[1].accept_since', 'earlier step'],
  [[seq('s', [])], 'steps[0].steps', 'at least 1 item'],
  [[pick()], 'steps[0].branches', 'at least 1 item'],
  [[each(pick(maybe(a), b, task('c')))], 'steps[0].body.branches[1].when', 'only the last branch'],
  [[each(seq('s', [{ id: 'f', kind: 'fail' }]))], 'steps[0].body.steps[0].message', 'is required'],
  [[{ id: 'f', kind: 'fail', message: 'No ${inpt}' }], 'steps[0].message', 'Did you mean input?'],
  [[each(fan(seq('s', [task('a', { retry: 1 })])))], 'steps[0].body.branches[0].steps[0].retry', 'an object'],
  [[a, each(seq('s', [a]))], 'steps[1].body.steps[0].id', 'steps[0] already has'],
  [[{ ...fan(task('paid')), ends_with: ['payd'] }], 'steps[0].ends_with[0]', 'Did you mean paid?'],
  [[{ ...fan(seq('s', [a])), ends_with: ['s', 'a'] }], 'steps[0].ends_with[1]', 'a branch of fan'],
  [[{ ...fan(a), ends_with: [] }], 'steps[0].ends_with', 'at least 1 item'],
  [[each(a, { tolerate: {} })], 'steps[0].tolerate', 'just one of'],
  [[each(a, { tolerate: { count: 1, percent: 1 } })], 'steps[0].tolerate', 'just one of'],
  [[each(a, { tolerate: 3 })], 'steps[0].tolerate', 'must be an object'],
  [[each(a, { tolerate: { percent: 101 } })], 'steps[0].tolerate.percent', 'at most 100'],
  [[each(a, { tolerate: { count: 0.5 } })], 'steps[0].tolerate.count', 'a whole number'],
  [[task('a', { description: 1 })], 'steps[0].description', 'a string'],
  [[task('a', { 'x-note': 1 })], 'steps[0].x-note', 'not a known field'],
  [[sleep('a', '5')], 'steps[0].ms', 'a number or one lone ${path}'],
  [[sleep('a', '${input.s}000')], 'steps[0].ms', 'a number or one lone ${path}'],
  [[sleep('a', '${input')], 'steps[0].ms', 'never closes'],
  [[sleep('a', '${run.run_id}')], 'steps[0].ms', 'must lead to a number'],
  [[sleep('a', '${input.ms ?? -1}')], 'steps[0].ms', 'from 0 to 315360000000, but is -1'],
  [[wait({ timeout_ms: '${input.ms ?? 0}' })], 'steps[0].timeout_ms', 'from 1 to'],
  [[rated('${input.max ?? 100001}')], 'steps[0].rate.max', 'from 1 to 100000'],
  [[task('a', { pool: 'gpu-${input.size}' })], 'steps[0].pool', 'a name or one lone ${path}'],
  [[task('a', { pool: 'a b' })], 'steps[0].pool', 'only letters'],
  [[task('a', { compensate: { id: 'b', pool: '${item}' } })], 'steps[0].compensate.pool', 'foreach'],
  [[child('${input.flow ?? "a/b"}')], 'steps[0].definition', 'up to 128 letters'],
  [[each(child('${index}'))], 'steps[0].body.definition', 'must lead to a name'],
])('refuses a nested mistake (%#)', (steps, field, message) => {
  expect(refusalOfBody({ steps })).toEqual(refused(field, message))
})

const shaped = (id, output) => seq(id, [task(`${id}_step`)], { output })

test.each([
  [each(fan(a, b)), 'each.outputs[0].a.x', 'each.outputs[0].c', 'has no c'],
  [each(each(a, { id: 'inner' })), 'each.outputs[0][1].x', 'each.outputs[0].x', 'is an array'],
  [loop(shaped('s', { total: 1 })), 'again.output.total', 'again.outputs[0].totl', 'Did you mean total?'],
  [fan(pick(a)), 'fan.pick.branch', 'fan.output.pick.x ?? steps.fan.pick.a', 'has no a'],
  [fan(sleep('nap')), 'fan.output.nap', 'fan.output.nap.x', 'always null'],
  [shaped('s', ['n ${input}']), 's.output[0].length', 's.output[0].x', 'single value'],
  [shaped('s', { x: '${input}' }), 's.output.x.y', 's.s_step', 'has no s_step'],
  [pick(maybe(shaped('p', { x: 1 })), shaped('q', { y: 1 })), 'pick.output.y', 'pick.output.z', 'has no z'],
  [seq('s', [a, shaped('p', { x: 1 }), maybe(shaped('q', { y: 1 }))]), 's.output.x', 's.output.z', 'has no z'],
  [seq('s', [{ ...fan(a), end_when: exists() }, sleep('nap')]), 's.output.a', 's.output.b', 'has no b'],
  [{ id: 'f', kind: 'fail', message: 'No' }, 'f.error.message', 'f.output', 'has no output'],
])('knows the shape of a nested result (%#)', (node, good, bad, message) => {
  expect(refusalOfBody({ steps: [node, reader(`steps.${good}`)] })).toBeUndefined()
  expect(refusalOfBody({ steps: [node, reader(`steps.${bad}`)] })).toEqual(refused('steps[1].input', message))
})

test.each([
  [{ on_failure: seq('f', [reader('steps.a')]) }, 'on_failure.steps[0].input', 'read steps.s.output'],
  [{ on_failure: seq('f', [task('b', { end_when: exists() })]) }, 'on_failure.steps[0].end_when', 'not allowed'],
  [{ on_failure: a }, 'on_failure.id', 'steps[0].steps[0] already has'],
  [{ on_failure: [b] }, 'on_failure', 'must be an object'],
  [{ on_failure: b, output: '${steps.b}' }, 'output', 'belongs to on_failure'],
  [{ limits: { max_cost_usd: '${run.definition_version}' } }, 'limits.max_cost_usd', 'Known here: input'],
  [{ limits: { max_cost_usd: '${input.usd ?? 0}' } }, 'limits.max_cost_usd', 'above 0'],
  [{ limits: { concurrency: { max: '${steps.s.output}' } } }, 'limits.concurrency.max', 'Known here: input'],
])('refuses a mistake beside the steps (%#)', (fields, field, message) => {
  expect(refusalOfBody({ steps: [seq('s', [a])], ...fields })).toEqual(refused(field, message))
})

test('16 levels leave room for a value of 60 within the limit on JSON nesting', () => {
  const text = JSON.stringify({ id: 'deep', body: { steps: [wrapped(16, task('a', { input: nested(60) }))] } })
  const { value, flaws } = parseJson(text)
  expect(flaws).toEqual([])
  expect(refusalOf(() => validateDocument(value))).toBeUndefined()
})

test.each([
  [17, `steps[0]${'.steps[0]'.repeat(16)}`, 'is at level 17; the limit is 16'],
  [49, `steps[0]${'.steps[0]'.repeat(16)}`, 'is at level 17; the limit is 16'],
  [100, 'body', 'deeper than the limit of 100 levels'],
  [50_000, 'body', 'deeper than the limit of 100 levels'],
])('refuses %i levels', (levels, field, message) => {
  expect(refusalOfBody({ steps: [wrapped(levels, a)] })).toEqual(refused(field, message))
})

test('looks at a node no more often for being deep, or for being read by many', () => {
  const looks = (levels, readers) => {
    let count = 0
    const get = (target, key) => {
      count++
      return target[key]
    }
    const later = many(readers, (n) => task(`t${n}`, { input: '${steps.top.output.a}' }))
    const top = seq('top', [wrapped(levels, fan(new Proxy(task('a'), { get })))])
    expect(refusalOfBody({ steps: [top, ...later] })).toBeUndefined()
    return count
  }
  expect(looks(14, 980)).toBe(looks(1, 1))
})

test('in text, a missing path adds nothing only if the innermost branch that it names did not succeed', () => {
  const inner = { status: 'failed', good: { status: 'succeeded', output: {} }, bad: { status: 'failed' } }
  const scope = { steps: { fan: { status: 'failed', inner, output: { inner: null } } } }
  for (const path of ['inner.bad.output.x', 'output.inner.bad.x', 'inner.good.error.message']) {
    expect(render(`<\${steps.fan.${path}}>`, scope)).toBe('<>')
  }
  expect(() => render('<${steps.fan.inner.good.output.typo}>', scope)).toThrow('is missing')
})
