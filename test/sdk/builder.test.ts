import { all, any, not, when, workflow } from 'stepward'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { validateDocument } from '../../src/definition/validate.ts'

const body = () => null

test('a document holds what was written and no defaults', () => {
  expect(workflow({ id: 'w' }).step('a', body, { pool: undefined }).document()).toStrictEqual({
    id: 'w',
    body: { steps: [{ id: 'a', kind: 'task' }] },
  })
})

test('every construct and option reaches the document in its wire spelling, and data keeps its own', () => {
  const child = workflow({ id: 'child', version: 7 }).step('only', body)
  const document = workflow({
    id: 'w',
    version: 2,
    inputSchema: { type: 'object', additionalProperties: true },
    limits: { maxSteps: 9, runTimeoutMs: 8, maxCostUsd: 0.5, concurrency: { max: 1, key: '${input.userId}' } },
    cancelOn: [{ event: 'stop', key: '${input.userId}', compensate: false }],
  })
    .agent('a', body, {
      input: { camelCase: { retry: { keepMe: 1 } } },
      effect: 'at_most_once',
      stepTimeoutMs: 5,
      retry: { maxAttempts: 2, backoff: 'fixed', initialMs: 1, maxMs: 2, anyThrow: true },
      acceptsOlderInput: true,
      prior: true,
      pool: 'gpu',
      rate: { key: 'api', max: 1, perMs: 10 },
      onError: 'continue',
      when: all(when('input.a', 'exists'), not(any(when('input.b', 'eq', { innerKey: null })))),
    })
    .compensate('undo', body, { input: '${steps.a.output}', retry: { maxAttempts: 3 }, whenUnknown: true })
    .sleep('b', { ms: 0, endWhen: when('input.stop', 'eq', true) })
    .sleepUntil('c', { at: '${input.day}', timeZone: 'Europe/Oslo' })
    .waitFor('d', { event: ['x', 'y'], key: 'k', timeoutMs: 1, timeoutAt: '${input.by}', acceptSince: 'a' })
    .parallel('e', (branches) =>
      branches.step('e1', body).compensate('e1_undo', body).subworkflow('e2', { definition: child }),
    )
    .foreach('f', { over: 'input.rows', maxItems: 3, concurrency: 2 }, (each) => each.step('f1', body))
    .loop('g', { maxIterations: 2, intervalMs: 1, onMax: 'fail', until: when('steps.g1.output', 'exists') }, (round) =>
      round.step('g1', body),
    )
    .subworkflow('h', { definition: 'other', version: 'latest' })
    .output({ lastRound: '${steps.g.output}' })
    .document()

  expect(validateDocument(document)).toStrictEqual({
    id: 'w',
    version: 2,
    body: {
      input_schema: { type: 'object', additionalProperties: true },
      limits: { max_steps: 9, run_timeout_ms: 8, max_cost_usd: 0.5, concurrency: { max: 1, key: '${input.userId}' } },
      cancel_on: [{ event: 'stop', key: '${input.userId}', compensate: false }],
      steps: [
        {
          id: 'a',
          kind: 'agent',
          input: { camelCase: { retry: { keepMe: 1 } } },
          effect: 'at_most_once',
          step_timeout_ms: 5,
          retry: { max_attempts: 2, backoff: 'fixed', initial_ms: 1, max_ms: 2, any_throw: true },
          accepts_older_input: true,
          prior: true,
          pool: 'gpu',
          rate: { key: 'api', max: 1, per_ms: 10 },
          on_error: 'continue',
          when: {
            all: [
              { path: 'input.a', op: 'exists' },
              { not: { any: [{ path: 'input.b', op: 'eq', value: { innerKey: null } }] } },
            ],
          },
          compensate: { id: 'undo', input: '${steps.a.output}', retry: { max_attempts: 3 }, when_unknown: true },
        },
        { id: 'b', kind: 'sleep', ms: 0, end_when: { path: 'input.stop', op: 'eq', value: true } },
        { id: 'c', kind: 'sleep_until', at: '${input.day}', time_zone: 'Europe/Oslo' },
        {
          id: 'd',
          kind: 'wait_event',
          event: ['x', 'y'],
          key: 'k',
          timeout_ms: 1,
          timeout_at: '${input.by}',
          accept_since: 'a',
        },
        {
          id: 'e',
          kind: 'parallel',
          branches: [
            { id: 'e1', kind: 'task', compensate: { id: 'e1_undo' } },
            { id: 'e2', kind: 'subworkflow', definition: 'child', version: 7 },
          ],
        },
        {
          id: 'f',
          kind: 'foreach',
          over: 'input.rows',
          max_items: 3,
          concurrency: 2,
          body: { id: 'f1', kind: 'task' },
        },
        {
          id: 'g',
          kind: 'loop',
          max_iterations: 2,
          interval_ms: 1,
          on_max: 'fail',
          until: { path: 'steps.g1.output', op: 'exists' },
          body: { id: 'g1', kind: 'task' },
        },
        { id: 'h', kind: 'subworkflow', definition: 'other', version: 'latest' },
      ],
      output: { lastRound: '${steps.g.output}' },
    },
  })
})

test('nested nodes reach the document, and several calls make a sequence', () => {
  const guard = when('input.big', 'exists')
  const built = workflow({ id: 'w', description: 'All of it', limits: { maxCostUsd: '${input.budget}' } })
    .foreach('f', { over: 'input.rows', tolerate: { percent: 5 } }, (item) =>
      item
        .waitFor('paid', { event: 'paid', key: '${item}', timeoutMs: '${input.ms}', description: 'The payment' })
        .compensate('refund', body)
        .switch('s', (cases) =>
          cases
            .fail('no', { message: 'not ${item}', when: guard })
            .sequence('yes', (steps) => steps.remote('r', { pool: 'gpu' }), { output: { keepMe: 1 } }),
        ),
    )
    .loop('l', { maxIterations: 1 }, (round) =>
      round.parallel('p', (race) => race.sleep('nap', { ms: 1 }), { endsWith: ['nap'] }).output(null),
    )
    .onFailure((steps) => steps.step('a', body).step('b', body))

  expect([...built.bodies.keys()]).toEqual(['refund', 'a', 'b'])
  const paid = { event: 'paid', key: '${item}', timeout_ms: '${input.ms}', description: 'The payment' }
  const branches = [
    { id: 'no', kind: 'fail', message: 'not ${item}', when: guard },
    { id: 'yes', kind: 'sequence', output: { keepMe: 1 }, steps: [{ id: 'r', kind: 'task', pool: 'gpu' }] },
  ]
  const itemSteps = [
    { id: 'paid', kind: 'wait_event', ...paid, compensate: { id: 'refund' } },
    { id: 's', kind: 'switch', branches },
  ]
  const race = { id: 'p', kind: 'parallel', ends_with: ['nap'], branches: [{ id: 'nap', kind: 'sleep', ms: 1 }] }
  expect(validateDocument(built.document())).toStrictEqual({
    id: 'w',
    description: 'All of it',
    body: {
      limits: { max_cost_usd: '${input.budget}' },
      steps: [
        {
          id: 'f',
          kind: 'foreach',
          over: 'input.rows',
          tolerate: { percent: 5 },
          body: { id: 'f_body', kind: 'sequence', steps: itemSteps },
        },
        {
          id: 'l',
          kind: 'loop',
          max_iterations: 1,
          body: { id: 'l_body', kind: 'sequence', steps: [race], output: null },
        },
      ],
      on_failure: {
        id: 'on_failure',
        kind: 'sequence',
        steps: [
          { id: 'a', kind: 'task' },
          { id: 'b', kind: 'task' },
        ],
      },
    },
  })
})

test('an onFailure of one call is that node, and counts as a change', () => {
  const built = workflow({ id: 'w' }).step('a', body)
  const { revision } = built
  built.onFailure((steps) => steps.step('alert', body))
  expect(built.document().body.on_failure).toEqual({ id: 'alert', kind: 'task' })
  expect(built.revision).toBeGreaterThan(revision)
})

test('a schema object is stored as JSON Schema', () => {
  const document = workflow({ id: 'w', inputSchema: z.object({ userId: z.string() }) })
    .step('a', body)
    .document()
  expect(validateDocument(document).body.input_schema).toMatchObject({
    required: ['userId'],
    properties: { userId: { type: 'string' } },
  })
})

test.each([
  ['the id "a" is used twice', (w) => w.step('a', body).parallel('p', (branches) => branches.step('a', body))],
  ['the body of "a" must be a function; got object', (w) => w.step('a', { input: 1 })],
  ['"l" is empty', (w) => w.loop('l', { maxIterations: 1 }, body)],
  ['"s" needs a function that adds its nodes; got object', (w) => w.sequence('s', {}, body)],
  [
    'the id "f_body" is used twice',
    (w) => w.foreach('f', { over: 'input' }, (b) => b.step('a', body).step('f_body', body)),
  ],
  ['the branches of "p" have no output', (w) => w.parallel('p', (b) => b.step('a', body).output(1))],
  [
    'both an output option and an output() call',
    (w) => w.sequence('s', (b) => b.step('a', body).output(1), { output: 2 }),
  ],
  ['already has an onFailure', (w) => w.onFailure((b) => b.step('a', body)).onFailure((b) => b.step('b', body))],
  ['the remote step "r" needs a pool', (w) => w.remote('r')],
  [
    "before its until holds. Add onMax: 'fail'",
    (w) => w.loop('l', { maxIterations: 1, until: when('input', 'exists') }, (b) => b.step('a', body)),
  ],
  ['compensate("u") must come right after', (w) => w.sleep('a', { ms: 1 }).compensate('u', body)],
  ['w.body.steps[0].ms is NaN', (w) => w.sleep('a', { ms: Number.NaN }).document()],
])('refuses: %s', (message, build) => {
  expect(() => build(workflow({ id: 'w' }))).toThrow(message)
})
