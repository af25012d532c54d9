import { Ajv } from 'ajv'
import { expect, test } from 'vitest'
import schema from '../../schemas/definition.schema.json' with { type: 'json' }
import { validateDocument } from '../../src/definition/validate.ts'
import { everyField } from './every-field.ts'
import { each, fan, loop, many, reader, refusalOfBody, task, wait } from './nodes.ts'
import { nested, refusalOf } from './support.ts'

const guarded = (when) => task('a', { when })

test('accepts every field, and fills in nothing', () => {
  expect(validateDocument(structuredClone(everyField))).toEqual(everyField)
})

test.each([
  'steps.again.exhausted',
  'steps.again.outputs.length',
  'steps.again.errors[0].details.code',
  'steps.again.error.details.code',
  'steps.again.error.message.length',
  'run.scheduled_for',
])('%s can be read by a template and on both sides of a guard', (path) => {
  const when = { path, op: 'gte', value: `\${${path}}` }
  expect(refusalOfBody({ steps: [loop(task('a')), { ...reader(path), when }] })).toBeUndefined()
})

test('the published schema needs no options beyond ignoring editor keywords', () => {
  expect(new Ajv({ strict: false }).validate(schema, everyField)).toBe(true)
})

test.each([
  [
    [task('a', { retry: { max_ms: 315360000001 } })],
    'steps[0].retry.max_ms',
    'at most 315360000000, but is 315360000001',
  ],
  [[task('a', { step_timeout_ms: 0 })], 'steps[0].step_timeout_ms', 'at least 1, but is 0'],
  [[{ id: 'a', kind: 'sleep', ms: 1.5 }], 'steps[0].ms', 'a whole number, but is 1.5'],
  [[task('a', { retry: { maxAttempts: 2 } })], 'steps[0].retry.maxAttempts', 'Did you mean max_attempts?'],
  [[{ id: 'w', kind: 'wait_event', event: 'e', key: 'k', timeout: 5 }], 'steps[0].timeout', 'Did you mean timeout_ms?'],
  [[JSON.parse('{"id":"a","kind":"task","__proto__":1}')], 'steps[0].__proto__', 'not a known field'],
  [[null], 'steps[0]', 'must be an object'],
  [[{ id: 'a', kind: 'job' }], 'steps[0].kind', 'must be one of "task"'],
  [[task('Big')], 'steps[0].id', 'lower-case letter'],
  [[task('a'.repeat(101))], 'steps[0].id', 'at most 100 characters, but has 101'],
  [[task('a'), fan(task('a'))], 'steps[1].branches[0].id', 'steps[0] already has'],
  [[task('a', { compensate: { id: 'a' } })], 'steps[0].compensate.id', 'unique'],
  [[fan(task('output'))], 'steps[0].branches[0].id', 'must not be "output"'],
  [[each(task('a'), { max_items: 100_001 })], 'steps[0].max_items', 'at most 100000'],
  [[each(task('a'), { over: '${input.rows}' })], 'steps[0].over', 'write "input.rows"'],
  [[each(task('a'), { over: 'run.run_id' })], 'steps[0].over', 'must lead to an array'],
  [[each(task('a'), { over: 'item' })], 'steps[0].over', 'only in the body of a foreach'],
  [[loop(task('a'), { on_max: 'fail' })], 'steps[0].on_max', 'no until'],
  [[{ id: 'a', kind: 'subworkflow', definition: 'b', version: 'newest' }], 'steps[0].version', 'must be "latest"'],
  [
    [{ id: 'a', kind: 'sleep_until', at: '2030-01-01', time_zone: 'Mars/Base' }],
    'steps[0].time_zone',
    'not a time zone',
  ],
  [[wait({ event: [] })], 'steps[0].event', 'at least 1 item'],
  [[wait({ event: ['a', 'a'] })], 'steps[0].event', 'twice'],
  [[wait({ event: 'paid.${input.id}' })], 'steps[0].event', 'not a template'],
  [[wait({ accept_since: 'b' }), task('b')], 'steps[0].accept_since', 'earlier top-level step'],
  [[wait({ timeout_at: '${inpt}' })], 'steps[0].timeout_at', 'Did you mean input?'],
  [[task('a', { rate: { key: '${item}', max: 1, per_ms: 1 } })], 'steps[0].rate.key', 'foreach'],
  [[task('a', { input: { 'a.b': ['${input'] } })], 'steps[0].input["a.b"][0]', 'never closes'],
  [[task('a', { input: '${input ?? }' })], 'steps[0].input', 'empty'],
  [[task('a', { input: '${input ?? 1e400}' })], 'steps[0].input', 'overflows'],
  [
    [task('a', { input: '$${input.n}' })],
    'steps[0].input',
    'Write ${input.n} for the value alone, or ${"$"}${input.n} for',
  ],
  [[reader('steps.b.output'), task('b')], 'steps[0].input', 'declared later'],
  [[reader('input ?? steps.r.output')], 'steps[0].input', 'has not ended'],
  [[task('order'), reader('steps.odrer')], 'steps[1].input', 'Did you mean order?'],
  [[task('a'), reader('steps.a.outputs')], 'steps[1].input', 'Did you mean output?'],
  [[task('a'), reader('steps.a.status.code')], 'steps[1].input', 'single value'],
  [[{ id: 'a', kind: 'sleep', ms: 1 }, reader('steps.a.output')], 'steps[1].input', 'steps.a has no output'],
  [[each(task('a')), reader('steps.each.outputs.size')], 'steps[1].input', 'steps.each.outputs.length'],
  [[each(reader('index.length'))], 'steps[0].body.input', 'single value'],
  [[each(task('a')), reader('steps.each.exhausted')], 'steps[1].input', 'has no exhausted'],
  [[wait({ time_zone: 'EST' })], 'steps[0].time_zone', 'abbreviation'],
  [[guarded({ path: 'input', op: 'gt', value: '${inpt.limit}' })], 'steps[0].when.value', 'Did you mean input?'],
  [[guarded({ path: 'input', op: 'gt', value: '${input.limit ?? true}' })], 'steps[0].when.value', 'a number or'],
  [[guarded({ path: 'input', op: 'eq', value: 'id-${input.id}' })], 'steps[0].when.value', 'as it is written'],
  [[guarded({ path: 'input', op: 'in', value: ['${input.id}'] })], 'steps[0].when.value[0]', 'as it is written'],
  [[guarded({ path: 'input', op: 'eq', value: '${input' })], 'steps[0].when.value', 'never closes'],
  [[guarded({ path: 'input', op: 'in', value: '${run.run_id}' })], 'steps[0].when.value', 'an array'],
  [[guarded({ path: 'input', op: 'exists', value: '${input}' })], 'steps[0].when.value', 'takes no value'],
  [[each(task('b')), guarded({ path: 'steps.each.errors', op: 'gt', value: 0 })], 'steps[1].when.path', 'add .length'],
  [[loop(task('a')), reader('steps.a.output')], 'steps[1].input', 'read steps.again.outputs'],
  [[fan(task('a'), reader('steps.a.output'))], 'steps[0].branches[1].input', 'inside the parallel fan'],
  [[task('a', { compensate: { id: 'b' } }), reader('steps.b')], 'steps[1].input', 'compensation'],
  [[each(reader('iter.index'))], 'steps[0].body.input', 'loop'],
  [[reader('steps.constructor')], 'steps[0].input', 'steps has no constructor'],
  [[reader('run.correlation.userId')], 'steps[0].input', 'Did you mean user_id?'],
  [[guarded({ any: [] })], 'steps[0].when.any', 'at least 1 item'],
  [[guarded({ path: 'input', not: {} })], 'steps[0].when', 'just one of'],
  [[guarded({ path: 'input', op: 'eq' })], 'steps[0].when.value', 'required'],
  [[guarded({ path: 'input', op: 'exists', value: false })], 'steps[0].when.value', 'takes no value'],
  [[guarded({ not: { all: [{ path: 'input', op: 'in', value: 1 }] } })], 'steps[0].when.not.all[0].value', 'an array'],
  [[guarded({ path: 'input', op: 'gt', value: null })], 'steps[0].when.value', 'a number or a string'],
  [[guarded({ path: 'input', op: 'matches', value: '(a)\\1' })], 'steps[0].when.value', 'RE2'],
  [[guarded({ path: 'input', op: 'matches', value: 'a{1000}'.repeat(6) })], 'steps[0].when.value', 'limit is 5000'],
  [
    [guarded({ any: many(201, (n) => ({ path: 'input', op: 'matches', value: `${n}` })) })],
    'steps[0].when.any[200].value',
    'limit is 200',
  ],
])('refuses a mistake in the steps (%#)', (steps, field, message) => {
  expect(refusalOfBody({ steps })).toEqual({ error: 'bad_request', field, message: expect.stringContaining(message) })
})

test.each([
  [{ limits: { concurrency: { max: 1, key: '${run.run_id}' } } }, 'limits.concurrency.key'],
  [{ cancel_on: [{ event: 'e', key: '${steps}' }] }, 'cancel_on[0].key'],
  [{ output: { a: '${steps.none}' } }, 'output.a'],
  [{ output: nested(100_000) }, 'body'],
  [{ input_schema: { type: 'text' } }, 'input_schema.type'],
])('refuses the rest of a body (%#)', (fields, field) => {
  expect(refusalOfBody({ steps: [], ...fields })?.field).toBe(field)
})

test.each([
  [{ id: 'a' }, 'body'],
  [{ id: 'a', body: [] }, 'body'],
  [{ id: 'a/b', body: { steps: [] } }, 'id'],
  [{ id: 'a', version: 0, body: { steps: [] } }, 'version'],
  [{ id: 'a', kind: 'agent', body: { steps: [] } }, 'kind'],
  [{ id: 'a', steps: [], body: { steps: [] } }, 'steps'],
])('refuses the document %j at %s', (document, field) => {
  expect(refusalOf(() => validateDocument(document))?.field).toBe(field)
})

test('holds 1,000 nodes, nested ones included', () => {
  const withBranches = (count) => refusalOfBody({ steps: [fan(...many(count, (n) => task(`t${n}`)))] })
  expect(withBranches(999)).toBeUndefined()
  expect(withBranches(1_000)?.message).toContain('1001 nodes; the limit is 1000')
})

test('holds 1 MiB', () => {
  const ofSize = (bytes) => refusalOfBody({ steps: [], output: 'x'.repeat(bytes - '{"steps":[],"output":""}'.length) })
  expect(ofSize(1_048_576)).toBeUndefined()
  expect(ofSize(1_048_577)).toMatchObject({ error: 'payload_too_large', message: expect.stringContaining('1048577') })
})
